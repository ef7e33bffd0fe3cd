"""Tables of our results beside published ones."""
