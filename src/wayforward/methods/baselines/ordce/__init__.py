"""OrdCE (Kanamori et al., 2021): ordered changes, from a mixed-integer program over the model's insides."""
