"""Capacity plans: from traffic and targets to machines, with each step of the arithmetic."""
