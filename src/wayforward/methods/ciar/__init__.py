"""CIAR, from "Fast Conditional Intervention in Algorithmic Recourse with Reinforcement Learning"."""
