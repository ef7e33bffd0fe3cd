"""Training a model on another framework. docs/reference/frameworks.md describes each."""
