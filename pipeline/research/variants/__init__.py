"""Encoders and backbones that only the study needs. ``pyproject.toml`` lists them as entry points."""
