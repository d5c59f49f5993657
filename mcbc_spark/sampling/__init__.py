"""Step 6: the one synthesis engine, and the samplers on it."""
