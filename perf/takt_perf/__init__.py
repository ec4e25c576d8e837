"""Benchmarks and capacity tools."""
