"""The causal graph, and how each child follows its parents."""
