"""Tracking, read and joined to a match's events."""
