"""The services' ways out: Triton and SQL."""
