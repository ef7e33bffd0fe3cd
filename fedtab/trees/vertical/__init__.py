"""Trees over parties with different columns of the same rows: see docs/reference/vertical.md."""
