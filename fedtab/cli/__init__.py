"""The `fedtab` command, and what the workflow tells its user."""
