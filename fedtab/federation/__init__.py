"""The boundary between clients and server, and the loop over rounds: see docs/architecture.md."""
