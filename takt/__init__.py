"""Takt: a self-hosted translation API on NVIDIA Triton."""
