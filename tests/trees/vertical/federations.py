"""Vertical federations of a made-up table."""

from dataclasses import replace

import numpy as np

from tests.federations import federate

PAILLIER = {"encryption": "paillier", "key_bits": 256}
HOLDINGS = ([1], [0, 3], [2, 4])  # the gaps and the categories are far from the labels


def by_columns(schema, rows, holdings=HOLDINGS, threads=1, is_valid=None):
    whole = federate(schema, rows, np.zeros(len(rows), int), is_valid, threads=threads)
    holdings, count = [list(map(int, own)) for own in holdings], len(holdings)
    return replace(whole, numbers=range(count), clients=count, holdings=holdings)
