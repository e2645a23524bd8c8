"""Metrics and baselines, all scored on the same rows."""
