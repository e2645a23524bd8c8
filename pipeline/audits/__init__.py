"""Checks that no prediction has seen its own future."""
