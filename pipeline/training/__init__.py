"""Splitting, fitting and tracking."""
