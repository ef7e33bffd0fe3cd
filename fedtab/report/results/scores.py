"""A model's scores and costs, summarised over its seeds and over its clients."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fedtab.report.results.measures import MEASURES, METRIC_OF_TASK
from fedtab.report.results.selection import STATUS_WORDS, Division, Run, Selection
from fedtab.runs.record import Record

OVER_CLIENTS = ("client_weighted", "client_mean", "client_worst")


@dataclass(frozen=True)
class Summary:
    """values: one for each run that ended well. gaps: the statuses of the other runs."""

    values: tuple[float, ...]
    planned: int
    gaps: tuple[str, ...]
    seeds: frozenset[int] = frozenset()  # as planned
    learned_nothing: int = 0  # how many of the runs

    @property
    def complete(self) -> bool:
        return len(self.values) == self.planned

    @property
    def mean(self) -> float | None:
        return float(statistics.mean(self.values)) if self.values else None

    @property
    def deviation(self) -> float | None:
        """The sample standard deviation, which one seed doesn't have."""
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    @property
    def gap_words(self) -> str:
        # A run can end well and still lack a score, as with R² on a constant target.
        return ", ".join(STATUS_WORDS[status] for status in self.gaps) or "undefined"


def summarise(runs: Sequence[Run], quantity: str) -> Summary:
    """Summarise a score or a cost, by its name in the records."""
    return summarise_by(runs, lambda record: (record.scores | record.costs).get(quantity))


def traffic(record: Record) -> float | None:
    up, down = record.costs.get("bytes_up"), record.costs.get("bytes_down")
    return None if up is None or down is None else up + down


def summarise_by(runs: Sequence[Run], measure: Callable[[Record], float | None]) -> Summary:
    values = [measure(run.record) for run in runs if run.record and run.status == "ok"]
    statuses = {run.status for run in runs} - {"ok"}
    return Summary(
        values=tuple(value for value in values if value is not None),
        planned=len(runs),
        gaps=tuple(status for status in STATUS_WORDS if status in statuses),
        seeds=frozenset(run.key.seed for run in runs),
        learned_nothing=sum(run.learned_nothing for run in runs),
    )


class ClientScore(NamedTuple):
    score: float
    test_rows: int


def client_metric(selection: Selection, division: Division) -> str:
    """The score to compare clients by: the headline if every run has it for at least one client.

    Otherwise it is accuracy or MSE, as with older records, or AUC where each client has one class.
    """
    metric = selection.metric(division.dataset)
    runs = (run for runs in selection.divisions[division].values() for run in runs)
    records = [run.record for run in runs if run.record and run.record.client_scores]
    if all(client_scores(record, metric) for record in records):
        return metric
    return METRIC_OF_TASK[selection.tasks[division.dataset]]


def client_scores(record: Record, metric: str) -> dict[int, ClientScore]:
    """By client number, for the clients whose test rows give that score."""
    return {
        client: ClientScore(scores[metric], int(scores["test_rows"]))
        for client, scores in enumerate(record.client_scores)
        if metric in scores
    }


def over_clients(record: Record, metric: str) -> dict[str, float]:
    """The values of OVER_CLIENTS, or nothing if no client has a score."""
    clients = client_scores(record, metric).values()
    if not clients:
        return {}
    scores, rows = zip(*clients, strict=True)
    worst = max(scores) if MEASURES[metric].is_error else min(scores)
    values = (statistics.fmean(scores, rows), statistics.fmean(scores), worst)
    return dict(zip(OVER_CLIENTS, values, strict=True))
