"""The code of a project, which trains one model on one framework.

A run copies the modules that it needs into its project. They run in the framework's environment,
which has no fedtab, and so they import only each other.
"""
