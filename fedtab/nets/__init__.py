"""Neural networks, trained for all clients at once."""
