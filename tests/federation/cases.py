"""Clients that only hold numbers, and ways to read what crossed a wire."""

from typing import ClassVar

import numpy as np

from fedtab.federation.client import Client, Cohort
from fedtab.federation.clients import ERRORS
from tests.federations import connect
from tests.tables import make_table


class Holder(Client):
    operations: ClassVar = {
        "note": "nothing",
        "terms": "sum",
        "rounded_terms": "rounded sum",
        "echo": "each",
        "fail": "each",
        "everything": "rows",
    }

    def __init__(self, cohort, held, is_masked):
        super().__init__(cohort)
        self.held, self.is_masked, self.notes = held, is_masked, []

    def note(self, note):
        self.notes.append(note)

    def terms(self, factor=1, members=None, out=None):
        asked = (c for c in self.cohort.numbers if members is None or c in members)
        return ((client, self.held[client] * factor) for client in asked)

    rounded_terms = terms

    def echo(self, client, *arguments):
        return [client, *arguments]

    def fail(self, client, failing, kind):
        if client == failing:
            raise ERRORS[kind](f"client {client} failed")

    def everything(self):
        return self.held


def holding(terms, remote=False, is_masked=False):
    """Return the server's handle on one client for each term, the client objects and the wires."""
    count = len(terms)
    cohort = Cohort(make_table(4)[0], [None] * count, range(count), count, seed=0)
    federation, parts, wires = connect(cohort, lambda own: Holder(own, terms, is_masked), remote)
    if is_masked:
        federation.clients.mask_sums()
    return federation.clients, parts, wires


def values_in(message):
    """Every array and every plain value, however deep."""
    if isinstance(message, dict):
        message = list(message.values())
    if isinstance(message, list | tuple):
        return [value for part in message for value in values_in(part)]
    return [message]


def arrays_in(message):
    return [value for value in values_in(message) if isinstance(value, np.ndarray)]


def as_bytes(message):
    return b"".join(
        value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
        for value in values_in(message)
    )


def arguments_of(wire, operation):
    """Those of each call of an operation that has arrived."""
    return [call[2] for request, _ in wire.log for call in request if call[1] == operation]


def masked_words(wire):
    """What the client gave to each masked sum."""
    return [reply[0] for request, reply in wire.log if request[-1][0] == "sum"]
