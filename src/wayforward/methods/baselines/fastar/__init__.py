"""FastAR (Verma et al., 2022): a policy, learned by PPO, that moves one feature a small step at a time."""
