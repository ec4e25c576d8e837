"""Turns a checkpoint into a verified entry of the model repository."""
