"""Steps 5 and 8, and the one fitting procedure."""
