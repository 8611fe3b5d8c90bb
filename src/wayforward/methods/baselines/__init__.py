"""The methods that the two papers compare with. They go through the same verifier."""
