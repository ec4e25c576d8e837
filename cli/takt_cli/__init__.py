"""The `takt` command, and the supervisor of a local Triton."""
