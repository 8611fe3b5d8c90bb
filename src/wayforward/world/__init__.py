"""What an action does and costs, when it is open, and the last word on whether a plan works."""
