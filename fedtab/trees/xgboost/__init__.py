"""The XGBoost library in a process of its own, its ranks summing over its collective."""
