"""Plans and outcomes as plain data, and their JSON."""
