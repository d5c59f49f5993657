"""What an entity did before a row: its features, with no look-ahead."""
