"""F-GBDT with differential privacy: see docs/reference/privacy.md."""
