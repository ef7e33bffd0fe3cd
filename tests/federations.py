"""Both sides of a training in this process: as a simulation, or with only bytes between them."""

import io
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from fedtab.federation.client import Agent, Cohort, Shard, in_process
from fedtab.federation.clients import Clients, Remote
from fedtab.federation.learner import Federation, Learner
from fedtab.federation.messages import Connection
from fedtab.federation.rounds import run_rounds
from fedtab.settings.learners import training_sides


def federate(schema, rows, owner, is_valid=None, clients=None, seed=0, threads=1):
    """Give row i to client owner[i]. By default every tenth row is for validation."""
    owner = np.asarray(owner)
    is_valid = rows.row_id % 10 == 9 if is_valid is None else np.asarray(is_valid)
    count = clients or int(owner.max()) + 1
    shards = [
        Shard(rows.take((owner == c) & ~is_valid), rows.take((owner == c) & is_valid))
        for c in range(count)
    ]
    return Cohort(schema, shards, range(count), count, seed, threads)


def each_alone(cohort):
    """One cohort for each client, which holds nothing of the others."""
    for client in cohort.numbers:
        if cohort.holdings:
            (whole,) = cohort.shards
            parts = (_party(rows, cohort.holdings, client) for rows in (whole.train, whole.valid))
            shard = Shard(*parts)
        else:
            shard = cohort.shards[client]
        yield replace(cohort, shards=[shard], numbers=[client])


def _party(rows, holdings, party):
    features = np.full_like(rows.features, np.nan)
    features[:, holdings[party]] = rows.features[:, holdings[party]]
    return replace(rows, features=features, target=rows.target * (party == 0))


class Pipe(io.BytesIO):
    """What is written is read once."""

    def write(self, data):
        place = self.tell()
        self.seek(0, io.SEEK_END)
        super().write(data)
        self.seek(place)


class Wire(Connection):
    """The server's end of a connection to an agent that answers at once.

    log: for each request, its calls and the reply's content, as they arrived.
    """

    def __init__(self, agent):
        up, down = Pipe(), Pipe()
        super().__init__(up, down)
        self.agent, self.log, self._other_end = agent, [], Connection(down, up)
        self._unanswered = []

    def send(self, message):
        super().send(message)
        self._unanswered.append(request := self._other_end.receive())
        self._other_end.send(self.agent.answer(request))

    def receive(self):
        reply = super().receive()
        self.log.append((self._unanswered.pop(0), reply[1]))
        return reply


@dataclass
class Training:
    """parts: the client objects. A simulation has one, and no wires."""

    learner: Learner
    clients: Clients
    parts: list
    wires: list
    settings: object

    def run(self):
        return run_rounds(self.learner, self.clients, self.settings.schedule())

    def close(self):
        self.learner.close()
        for part in self.parts:
            part.close()


def connect(cohort, start_client, remote=False):
    """Return the federation, its client objects and its wires."""
    if remote:
        parts = [start_client(own) for own in each_alone(cohort)]
        wires = [Wire(Agent(part)) for part in parts]
        clients = Remote(wires, host=0 if cohort.holdings else None)
    else:
        parts, wires = [start_client(cohort)], []
        clients = in_process(*parts)
    federation = Federation(cohort.schema, clients, cohort.seed, cohort.threads, cohort.holdings)
    return federation, parts, wires


def start(cohort, settings, remote=False):
    """Start the server and the clients that a run with these settings has."""
    server, client = map(import_module, training_sides(settings, bool(cohort.holdings)))
    federation, parts, wires = connect(cohort, lambda own: client.start(own, settings), remote)
    learner = server.start(federation, settings)
    return Training(learner, federation.clients, parts, wires, settings)
