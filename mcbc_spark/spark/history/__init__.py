"""History features on Spark tables."""
