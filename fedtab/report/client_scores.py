"""A run's scores on the test rows of each client."""

import statistics
from typing import NamedTuple

from fedtab.runs.record import Record

METRIC_OF_TASK = {"classification": "accuracy", "regression": "mse"}
OVER_CLIENTS = ("client_weighted", "client_mean", "client_worst")


class ClientScore(NamedTuple):
    score: float
    test_rows: int


def client_scores(record: Record) -> dict[int, ClientScore]:
    """Accuracy or MSE by client number, for the clients that have test rows."""
    metric = METRIC_OF_TASK[record.data.task]
    return {
        client: ClientScore(scores[metric], int(scores["test_rows"]))
        for client, scores in enumerate(record.client_scores)
        if metric in scores
    }


def over_clients(record: Record) -> dict[str, float]:
    """The values of OVER_CLIENTS, or nothing if no client has a score."""
    clients = client_scores(record).values()
    if not clients:
        return {}
    scores, rows = zip(*clients, strict=True)
    worst = max(scores) if record.data.task == "regression" else min(scores)
    values = (statistics.fmean(scores, rows), statistics.fmean(scores), worst)
    return dict(zip(OVER_CLIENTS, values, strict=True))
