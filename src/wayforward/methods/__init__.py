"""Methods that propose plans."""
