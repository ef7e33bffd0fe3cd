"""Reading a study's results: which runs were planned, what became of them, and their scores."""
