"""Real sites: their invitations, and the link between them and the coordinator."""
