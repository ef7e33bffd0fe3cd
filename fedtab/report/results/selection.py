"""The planned runs that a table or figure is about, and what became of each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, Self, TypedDict

from fedtab.registry import Role, role_of
from fedtab.report.results.measures import METRIC_OF_TASK
from fedtab.runs.grid import Grid, RunKey, runs_of
from fedtab.runs.record import FAILURE, RECORD, DataSummary, Record, read_record

# Every status, and what a reader is told.
STATUS_WORDS = {
    "ok": "finished",
    "diverged": "diverged",
    "skipped": "skipped",
    "failed": "failed",
    "missing": "not run",
}
FIRST_SCORES = {"accuracy", "auc", "mse", "r2"}  # all that the records of fedtab 0.1 hold


class Division(NamedTuple):
    """One way to divide one data set among clients."""

    dataset: str
    partition: str
    clients: int | str


class Sweep(TypedDict):
    of: str  # the model whose settings were swept
    values: dict[str, Any]


class AskedThreshold(TypedDict):
    rule: Any  # a `ThresholdRule`
    names_positive: bool  # whether the study says which class is the positive one


class SelectionSpec(TypedDict):
    """A selection as a job's spec holds it."""

    grids: list[dict[str, Any]]  # each the fields of a Grid
    models: dict[str, dict[str, Any]]  # each the fields of a ModelStyle
    headlines: NotRequired[dict[str, str]]
    thresholds: NotRequired[dict[str, AskedThreshold]]


@dataclass(frozen=True)
class ModelStyle:
    label: str
    colour: int  # the built-in types come first, and then a study's own models
    sweep: Sweep | None = None
    algorithm: str = ""  # as planned, for a model that has no record yet
    framework: str = ""


@dataclass(frozen=True)
class Run:
    key: RunKey
    status: str  # a key of STATUS_WORDS
    reason: str = ""
    record: Record | None = None

    @property
    def division(self) -> Division:
        return Division(self.key.dataset, self.key.partition, self.key.clients)

    @property
    def is_at_sites(self) -> bool:
        return bool(self.record and self.record.details.get("transport") == "sites")

    @property
    def learned_nothing(self) -> bool:
        """Only of a run that ended well: the scores of others are not shown."""
        return self.status == "ok" and bool(self.record and self.record.learned_nothing)


@dataclass(frozen=True)
class Selection:
    root: Path  # results/<study>
    grids: tuple[Grid, ...]
    styles: Mapping[str, ModelStyle]
    stale: frozenset[Path] = frozenset()  # folders whose record is of other settings or code
    headlines: Mapping[str, str] = field(default_factory=dict)  # the study's metric, by task
    thresholds: Mapping[str, AskedThreshold] = field(default_factory=dict)  # by data set

    @classmethod
    def from_json(cls, root: Path, content: SelectionSpec) -> Self:
        grids = tuple(Grid.from_json(grid) for grid in content["grids"])
        styles = {name: ModelStyle(**style) for name, style in content["models"].items()}
        headlines, thresholds = content.get("headlines", {}), content.get("thresholds", {})
        return cls(root, grids, styles, headlines=headlines, thresholds=thresholds)

    @cached_property
    def runs(self) -> list[Run]:
        runs = [
            Run(key, "missing")
            if self.root / key.folder in self.stale
            else _read_run(self.root, key)
            for key in runs_of(self.grids)
        ]
        if set(self.headlines.values()) <= FIRST_SCORES:
            return runs
        return list(map(self.with_all_scores, runs))

    def with_all_scores(self, run: Run) -> Run:
        """Add the scores that an older record lacks, from the run's predictions."""
        if not (run.record and run.record.scores and set(run.record.scores) <= FIRST_SCORES):
            return run
        from fedtab.report.results.predictions import rescored  # here: PyArrow loads slowly

        return replace(run, record=rescored(run.record, self.root / run.key.folder))

    @cached_property
    def records(self) -> list[Record]:
        return [run.record for run in self.runs if run.record]

    @cached_property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys(run.key.dataset for run in self.runs))

    @cached_property
    def tasks(self) -> dict[str, str]:
        """Each data set's task. One that has no record yet is absent."""
        return {record.dataset: record.data.task for record in self.records}

    @cached_property
    def data(self) -> dict[str, DataSummary]:
        """Each data set's sizes, by its first record. A skipped run's split may lack test rows."""
        records = sorted(self.records, key=lambda record: record.status == "skipped")
        return {record.dataset: record.data for record in reversed(records)}

    def metric(self, dataset: str) -> str:
        """The headline score; empty while the data set has no record."""
        return {**METRIC_OF_TASK, **self.headlines}.get(self.tasks.get(dataset, ""), "")

    @cached_property
    def roles(self) -> dict[str, Role]:
        """The role of each model's algorithm, from its records or else from the plan."""
        planned = {model: style.algorithm for model, style in self.styles.items()}
        recorded = {record.model: record.settings.get("algorithm") for record in self.records}
        return {model: role_of(algorithm) for model, algorithm in (planned | recorded).items()}

    def is_federated(self, model: str) -> bool:
        return not self.roles[model].is_baseline

    def is_personalised(self, model: str) -> bool:
        """Whether it is federated, with a model for each client."""
        return self.is_federated(model) and model in self.personal

    def competes(self, model: str) -> bool:
        """Whether it is federated, with one model for all clients."""
        return self.is_federated(model) and model not in self.personal

    @cached_property
    def personal(self) -> set[str]:
        """The models that predict each row with its own client's model."""
        unknown = self.styles.keys() - {record.model for record in self.records}
        planned = {model for model in unknown if self.roles[model].is_personal}
        return planned | {record.model for record in self.records if record.scope == "personal"}

    def scope(self, model: str) -> str:
        return "personal" if model in self.personal else "global"

    @cached_property
    def labels(self) -> dict[str, str]:
        """The name that a reader sees for each model, in the study's order, personal ones last."""
        return {
            model: self.styles[model].label + (" (personal)" if model in self.personal else "")
            for model in self._by_scope(run.key.model for run in self.runs)
        }

    @cached_property
    def divisions(self) -> dict[Division, dict[str, list[Run]]]:
        """Runs by division and model, one per seed.

        Data sets and partitions keep the study's order; client counts ascend; personal models
        come last.
        """
        found: dict[Division, dict[str, list[Run]]] = {}
        for run in self.runs:
            found.setdefault(run.division, {}).setdefault(run.key.model, []).append(run)
        partitions = list(dict.fromkeys(division.partition for division in found))

        def place(division: Division) -> tuple[int, int, float]:
            dataset, partition, clients = division
            return self.datasets.index(dataset), partitions.index(partition), client_order(clients)

        return {
            division: {model: found[division][model] for model in self._by_scope(found[division])}
            for division in sorted(found, key=place)
        }

    def main_division(self, dataset: str) -> Division:
        """The division to report on: as planned, but among those with a finished run."""
        own = [run for run in self.runs if run.key.dataset == dataset]
        return self._foremost([run for run in own if run.status == "ok"] or own)

    def planned_division(self, dataset: str) -> Division:
        return self._foremost([run for run in self.runs if run.key.dataset == dataset])

    def _foremost(self, runs: Iterable[Run]) -> Division:
        """The real sites, or else the first with the most models."""

        def merit(division: Division) -> tuple[int, ...]:
            _, partition, clients = division
            is_real = (clients != 1, partition == "natural", clients == "sites")
            return *is_real, len(self.divisions[division])

        return max((run.division for run in runs), key=merit)

    def _by_scope(self, models: Iterable[str]) -> list[str]:
        return sorted(dict.fromkeys(models), key=self.personal.__contains__)


def client_order(clients: int | str) -> float:
    return clients if isinstance(clients, int) else float("inf")


def _read_run(root: Path, key: RunKey) -> Run:
    folder = root / key.folder
    if (folder / RECORD).is_file():
        record = read_record(folder)
        return Run(key, record.status, record.reason, record)
    if (folder / FAILURE).is_file():
        cause = (folder / FAILURE).read_text(encoding="utf-8", errors="replace")
        return Run(key, "failed", cause.strip())
    return Run(key, "missing")
