"""Arithmetic: arrays in, arrays out, no Spark."""
