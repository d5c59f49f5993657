"""Steps 1 and 2: read, encode and select columns."""
