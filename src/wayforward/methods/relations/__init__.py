"""Counterfactuals from "Realistic Counterfactual Explanations by Learned Relations"."""
