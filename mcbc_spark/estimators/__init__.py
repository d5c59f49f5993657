"""The classifiers that users call, and their models."""
