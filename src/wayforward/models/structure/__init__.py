"""Reading a model's trees or weights, and checking what was read against the model itself."""
