"""The exact engine: it splits boxes of plans, and drops those that a bound on the model rules out."""
