"""What a run keeps of rows that its server never saw: all of it comes from sums."""
