"""Measurements of quality and speed. Run them from the repository root."""
