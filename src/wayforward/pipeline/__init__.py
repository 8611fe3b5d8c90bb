"""Fitting and explaining, from top to bottom."""
