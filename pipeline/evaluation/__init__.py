"""Scores, baselines and the report."""
