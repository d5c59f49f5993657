"""The one neighbour search."""
