"""Small networks, held as plain arrays."""
