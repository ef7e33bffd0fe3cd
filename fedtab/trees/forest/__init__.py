"""F-RF: a random forest."""
