"""The server's part of a run: fitting and scoring. It holds no row."""
