"""Hydra groups and experiments."""
