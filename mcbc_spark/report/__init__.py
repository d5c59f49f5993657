"""Summaries, plots and pages, from plain data."""
