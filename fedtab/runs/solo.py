"""The SOLO baseline for trees: each client trains alone, and keeps its own best round."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fedtab.federation.channel import Channel
from fedtab.federation.learner import Federation, PersonalModels
from fedtab.federation.rounds import Progress, RoundResult
from fedtab.runs.fitting import Fit, Fitter

log = logging.getLogger(__name__)


def fit(fitter: Fitter, federation: Federation) -> Fit:
    fits: dict[int, Fit] = {}
    for index, client in enumerate(federation.clients):
        if len(client.train):
            log.info("client %d", index)
            alone = replace(federation, clients=[client], channel=Channel(1))
            fits[index] = replace(fitter, key=f"{fitter.key}-{index}").fit(alone)
    models: Any = [fits[i].model if i in fits else None for i in range(len(federation.clients))]
    courses = [result.progress for result in fits.values()]
    valid_rows = [len(federation.clients[index].valid) for index in fits]
    rounds = max(len(course.history) for course in courses)
    progress = Progress(
        history=[_round(number, courses, valid_rows) for number in range(1, rounds + 1)],
        best_round=max(course.best_round for course in courses),
        seconds=sum(course.seconds for course in courses),
        diverged=any(course.diverged for course in courses),
    )
    details = max((r.details for r in fits.values()), key=lambda d: d.get("worker_peak_mb", 0))
    personal = PersonalModels(models) if progress.best_round else None
    return Fit(personal, progress, {**details, "bytes_computed": False})


def _round(number: int, courses: Sequence[Progress], valid_rows: Sequence[int]) -> RoundResult:
    """Means over all validation rows. A client that has stopped stays at its last round."""
    lines = [course.history[min(number, len(course.history)) - 1] for course in courses]
    scored = [
        (line.valid_loss, line.valid_score, rows)
        for line, rows in zip(lines, valid_rows, strict=True)
        if line.valid_loss is not None
    ]
    loss = score = None
    if scored:
        table = np.array(scored)
        loss, score = np.average(table[:, :2], axis=0, weights=table[:, 2]).tolist()
    return RoundResult(number, loss, score, sum(line.seconds for line in lines), 0, 0)
