"""The user's model and the answer wanted from it."""
