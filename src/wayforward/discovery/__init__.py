"""Draft causal graphs, found in a table, for the user to review."""
