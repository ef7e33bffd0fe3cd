"""What a study may set for each model and figure. Light to import: it only declares."""
