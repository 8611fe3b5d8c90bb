"""Looking for plans: the loop, the query cache and proofs."""
