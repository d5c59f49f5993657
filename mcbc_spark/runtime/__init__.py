"""Spark plumbing: rows in either engine, Params, persistence, progress."""
