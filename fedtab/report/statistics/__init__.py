"""Comparing models: significance tests, ranks, gains, importances and the recommended run."""
