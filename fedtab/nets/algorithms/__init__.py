"""Federated algorithms for networks: one short module each, named in `fedtab.registry`."""
