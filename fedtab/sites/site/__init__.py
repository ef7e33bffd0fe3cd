"""What runs at a real site. The coordinator's code imports none of it."""
