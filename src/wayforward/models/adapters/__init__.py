"""Calling each kind of model as its owner would."""
