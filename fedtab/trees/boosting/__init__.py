"""F-GBDT: second-order gradient boosting."""
