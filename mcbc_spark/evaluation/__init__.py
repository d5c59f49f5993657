"""The comparison of methods, and its verdict."""
