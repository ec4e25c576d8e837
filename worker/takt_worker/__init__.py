"""Runs inside Triton: rounds, engines and one Triton adapter."""
