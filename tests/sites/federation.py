"""Real sites' code in this process. Only the network is replaced, by pipes that keep a record."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from fedtab.explain.explaining import explain
from fedtab.federation.messages import Connection
from fedtab.runs.explanations import read_explanations
from fedtab.runs.training import train
from fedtab.sites import tables, transport
from fedtab.sites.invitations import invite, read_invitation
from fedtab.sites.seen import update_checksums
from fedtab.sites.site.holdings import OwnFile
from fedtab.sites.site.policy import Policy
from fedtab.sites.site.session import Host, Session
from fedtab.study.plan import Plan
from fedtab.study.study import load_study
from tests.federations import Pipe
from tests.studies import make_run, visits

FOLDER = Path("hub/federation")


def hospitals(names=("basel", "graz", "oslo"), rows=150):
    tables = (
        visits(rows, seed).drop(columns=["hospital", "patient"]) for seed in range(len(names))
    )
    return dict(zip(names, tables, strict=True))


class Link(Connection):
    """The coordinator's end of a session, whose site answers at once."""

    def __init__(self, federation, name):
        up, down = Pipe(), Pipe()
        super().__init__(up, down)
        self.federation, self.name, self.other_end = federation, name, Connection(down, up)
        self.session = Session(federation.hosts[name])

    def send(self, message):
        super().send(message)
        request = self.federation.on_request(self.name, self.other_end.receive())
        reply = self.session.answer(request)
        self.federation.messages += [request, reply]
        self.other_end.send(self.federation.on_reply(self.name, request, reply))


class Federation:
    """The coordinator works in hub/, and each site in a folder of its name.

    on_request, on_reply: may alter what passes. said: what each site's terminal showed.
    """

    def __init__(self, monkeypatch, frames, **policy):
        Path("files").mkdir()
        self.hosts, self.messages, self.other_models = {}, [], {}
        self.said = {name: [] for name in frames}
        self.policies = dict.fromkeys(frames, Policy(**policy))
        self.on_request = lambda name, request: request
        self.on_reply = lambda name, request, reply: reply
        for name, path in zip(frames, invite(FOLDER, [*frames], "localhost:1"), strict=True):
            frames[name].to_csv(f"files/{name}.csv", index=False)
            Path(name).mkdir()
            self.hosts[name] = Host(
                read_invitation(path),
                OwnFile(name, Path(f"files/{name}.csv"), {}),
                Path(name),
                lambda name=name: self.policies[name],
                self.said[name].append,
                survey=None,
            )
        monkeypatch.setattr(transport, "sessions", self.sessions)

    @contextmanager
    def sessions(self, folder, names, wait_seconds, say):
        links = [Link(self, name) for name in names]
        try:
            yield links
        finally:
            for link in links:
                link.session.close()

    def plan(self, model, rehearsed=False, **dataset):
        update_checksums(FOLDER, {name: host.file.checksum() for name, host in self.hosts.items()})
        place = {"path": "files", "split": "per-site"} if rehearsed else {"federation": str(FOLDER)}
        entry = {
            "target": "outcome",
            "task": "classification",
            "drop": ["days"],
            **place,
            **dataset,
        }
        partition = "vertical" if "id_column" in dataset else "natural"
        study = {
            "name": "rehearsal" if rehearsed else "live",
            "seeds": [0],
            "datasets": {"t": entry},
            "models": {"m": {"type": "gbdt", **model}, **self.other_models},
            "experiments": [
                {"datasets": "t", "partitions": partition, "clients": "sites", "models": "m"}
            ],
        }
        return Plan(load_study(study, [Path("study.yaml")]))

    def train(self, model, **dataset):
        """Run the jobs of one model. Return its record and its folder."""
        run = self.plan(model, **dataset).runs[0]
        shards, data = run.lineage()[1:]
        table, self.shards, folder = (Path(step.output).parent for step in (data, shards, run))
        tables.preprocess(data.settings, FOLDER, table, {})
        tables.partition(shards.settings, table, self.shards, {}, FOLDER)
        own_file = run.context["algorithm_file"]
        record = train(
            run.settings, self.shards, folder, {}, algorithm_file=own_file, federation=FOLDER
        )
        return record, folder

    def rehearse(self, model, **dataset):
        run = self.plan(model, rehearsed=True, **dataset).runs[0]
        return make_run(run), Path(run.output).parent

    def explain(self, folder):
        explain(Path(), {str(folder): str(self.shards)}, folder / "explained.json", FOLDER)
        return read_explanations(folder / "explained.json")[0]


def leaves(message):
    """Every array and plain value in a message."""
    if isinstance(message, dict):
        message = [*message, *message.values()]
    if isinstance(message, list | tuple):
        for part in message:
            yield from leaves(part)
    else:
        yield message


def parties(rows=240):
    """Two parties that share most ids, each in its own order. Both have a column named x."""
    table = visits(rows).assign(id=[f"person-{k * 7919}" for k in range(rows)])
    table["x"] = np.random.default_rng(1).normal(size=rows).round(3)
    clinic = table[["id", "outcome", "dose", "x"]][20:].sample(frac=1, random_state=1)
    insurer = table[["id", "age", "ward", "days"]][:-30].assign(x=table.x**2)
    return {"clinic": clinic, "agency": pd.DataFrame(insurer.sample(frac=1, random_state=2))}
