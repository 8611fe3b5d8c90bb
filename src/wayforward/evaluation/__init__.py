"""Metrics for counterfactuals from any source."""
