"""Speed and quality, measured beside the alternatives."""
