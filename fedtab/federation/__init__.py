"""Clients, the channel between them and the server, and the loop over rounds."""
