"""Data and jobs for the benchmark, made in the working folder by the pipeline's own code."""

import os
import resource
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.clock import MissingError
from fedtab.data.partition import partition
from fedtab.data.schema import Rows
from fedtab.data.shards import Shards
from fedtab.data.table import read_table, write_table
from fedtab.errors import FedtabError
from fedtab.federation.client import Cohort, Shard
from fedtab.ingest.download import download
from fedtab.ingest.preprocess import preprocess
from fedtab.layout import PACKAGE, WORKFLOW
from fedtab.registry import MODEL_TYPES, SITE_TABLES
from fedtab.runs.grid import RunKey
from fedtab.settings.learners import training_modules
from fedtab.settings.models import model_settings
from fedtab.study.plan import Plan
from fedtab.study.step import Step, canonical
from fedtab.study.study import load_study

SEED = 0
FEMNIST_SAMPLE = 12_518  # rows; a round on all of them takes too long to repeat


@dataclass(frozen=True)
class Run:
    """A run whose shards are ready."""

    step: Step
    shards: Shards

    @property
    def folder(self) -> Path:
        return Path(self.step.output).parent

    @property
    def settings(self) -> Any:
        spec = self.step.settings
        return model_settings(spec["type"], spec["settings"], None)

    @property
    def label(self) -> str:
        return MODEL_TYPES[self.step.settings["type"]].label

    @property
    def device(self) -> str | None:
        return "cpu" if hasattr(self.settings, "device") else None

    @property
    def federation(self) -> Path | None:
        return _federation(self.step)

    def cohort(self, seed: int = SEED) -> Cohort:
        """All clients of a partition by rows."""
        shards = [Shard(*parts) for parts in self.shards.read_clients()]
        return Cohort(self.shards.schema, shards, range(len(shards)), len(shards), seed)

    def as_codes(self) -> tuple[Rows, Rows]:
        """All clients' training rows, and the test rows, with -1 for a gap."""
        parts = [(t.features, t.target, t.row_id) for t, _ in self.shards.read_clients()]
        pooled, test = Rows(*map(np.concatenate, zip(*parts, strict=True))), self.shards.read_test()
        for rows in (pooled, test):
            np.nan_to_num(rows.features, copy=False, nan=-1)
        return pooled, test

    def command(self) -> list[str]:
        """The Python arguments of the `train` rule's job."""
        context = self.step.context | {"shards": self.shards.folder}
        context |= {"device": self.device, "gpus": []}
        return [
            str(WORKFLOW / "scripts" / "train.py"),
            *("--output", self.step.output, "--log", self.step.log, "--threads", "1"),
            *("--spec", self.step.stamp.spec, f"--code={self.step.stamp.code}"),
            *("--context", canonical(context)),
        ]


@dataclass(frozen=True)
class Workbench:
    """peers: the folder of the environments of pfl, Flower and FedTree.
    datasets: changes to the catalogue, as in a study file.
    """

    repeats: int
    peers: Path
    datasets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def prepare(
        self,
        dataset: str,
        model: str,
        clients: int | str = 10,
        partition_name: str = "iid",
        rows: int | None = None,
        **settings: Any,
    ) -> Run:
        """Make a run's shards, once. `rows` repeats the table's rows until it has that many."""
        grid = {"datasets": dataset, "partitions": partition_name, "clients": clients}
        sample = {"rows": FEMNIST_SAMPLE} if dataset == "femnist" else {}
        study = {
            "name": "bench",
            "seeds": SEED,
            "experiments": [{**grid, "models": model}],
            "models": {model: settings},
            "datasets": {dataset: {**sample, **self.datasets.get(dataset, {})}},
        }
        with missing_on_error():
            plan = Plan(load_study(study, [Path("bench.yaml")]))
        run = prepare_run(plan, plan.study.runs[0], rows)
        for module in training_modules(run.settings, bool(run.shards.holdings)):
            import_module(module)  # so that no sample includes loading it
        return run


@contextmanager
def missing_on_error() -> Iterator[None]:
    try:
        yield
    except FedtabError as error:
        raise MissingError(" ".join(str(error).split())) from error


def prepare_run(plan: Plan, key: RunKey, rows: int | None = None) -> Run:
    with missing_on_error():
        data, shards = _make_table(plan, key.dataset), plan.shards(key)
    folder = Path(shards.output).parent
    if rows:
        data, folder = _repeat_rows(data, rows), folder / f"{rows}-rows"
    if not (folder / Path(shards.output).name).exists():
        asked = shards.settings, data, folder, shards.stamp.summary()
        if federation := _federation(shards):
            import_module(SITE_TABLES).partition(*asked, federation)
        else:
            partition(*asked)
    return Run(plan.run(key), Shards.open(folder))


def python_seconds(arguments: Sequence[str]) -> float:
    """Run a new Python to its end, and return its CPU time with that of its children."""
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent)}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], env=environment, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _federation(step: Step) -> Path | None:
    return Path(name) if (name := step.context.get("federation")) else None


def _make_table(plan: Plan, dataset: str) -> Path:
    data = plan.data(dataset)
    folder = Path(data.output).parent
    if federation := _federation(data):
        tables = import_module(SITE_TABLES)
        tables.preprocess(data.settings, federation, folder, data.stamp.summary())
    elif not Path(data.output).exists():
        for file in plan.downloads.values():
            download(file.context["urls"], file.settings["sha256"], Path(file.output))
        paths = [Path(path) for path in data.context["paths"]]
        preprocess(data.settings, paths, folder, data.stamp.summary())
    return folder


def _repeat_rows(data: Path, count: int) -> Path:
    folder = data / f"{count}-rows"
    if not folder.exists():
        table, manifest = read_table(data)
        numbers = np.arange(count)
        index = numbers % len(table.rows)
        rows = replace(table.rows.take(index), row_id=numbers)
        table = replace(table, rows=rows, site=table.site[index], group=numbers)
        write_table(folder, table, manifest["origin"], manifest["stamp"])
    return folder
