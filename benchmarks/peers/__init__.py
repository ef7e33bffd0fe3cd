"""What fedtab is timed against, one tool to a module."""
