"""The exact engine: it splits boxes of plans, and drops those that a bound on the model rules out.

Read `layout` for the terms, `descent` for the search, and then a bound: `masks`, `terms` or `units`. Compiled
code allocates nothing, and gives a row up if a table is full. With trees, once a no is found in a plan's
window, the search goes on as if every plan went towards it, which rules out all that fail for that reason.
"""
