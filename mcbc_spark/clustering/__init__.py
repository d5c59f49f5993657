"""Steps 3 and 4: the elbow, and the majority's clusters as classes."""
