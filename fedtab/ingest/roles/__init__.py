"""Columns with a role in the study: the time, the weights and the subgroups."""
