"""Matplotlib figures, made without pyplot."""
