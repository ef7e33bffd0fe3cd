"""The plain sentences at the top of the page, computed from the records."""
