"""Tables of how each client or site fares."""
