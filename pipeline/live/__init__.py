"""Predictions from messages as they arrive."""
