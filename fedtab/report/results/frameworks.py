"""Runs on other frameworks, each beside fedtab's own run of the same settings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fedtab.report.results.scores import Summary, summarise, summarise_by, traffic
from fedtab.report.results.selection import Division, Run, Selection
from fedtab.runs.record import Record
from fedtab.settings.frameworks import FRAMEWORKS

NOTE = (
    "Another framework's time is CPU time and its memory is the peak, both summed over its "
    "processes. fedtab's time is that of its one process, and includes validation. Start-up, which "
    "is loading libraries and rows, is not in the time. Bytes are those of the rounds, in both "
    "directions: counted on a framework's own TCP connections, and from fedtab's messages. A "
    "framework that passes messages within a process or through files has none."
)
UNEQUAL = (
    "Other frameworks run all rounds on the CPU, but some of fedtab's runs stopped early or used a "
    "GPU. For equal work, give fedtab's models `patience: null`, and its networks `device: cpu`."
)


@dataclass(frozen=True)
class Contender:
    """twin: the runs of fedtab itself with the same settings, if the study has them."""

    division: Division
    model: str
    framework: str  # its label
    runs: Sequence[Run]
    twin: Sequence[Run]

    def cost(self, name: str) -> Summary:
        if name == "bytes":
            return summarise_by(self.runs, _bytes_of_rounds)
        return summarise(self.runs, name)


def notes(entries: Sequence[Contender]) -> list[str]:
    twins = [run.record for entry in entries for run in entry.twin if run.record]
    is_unequal = any(
        twin.costs.get("rounds", math.inf) < twin.settings["rounds"]
        or twin.details.get("device") == "cuda"
        for twin in twins
    )
    return [NOTE, *[UNEQUAL] * is_unequal]


def contenders(selection: Selection) -> list[Contender]:
    found = []
    for division, models in selection.divisions.items():
        own = [runs for model, runs in models.items() if not selection.styles[model].framework]
        for model, runs in models.items():
            name, setup = selection.styles[model].framework, _setup(runs)
            twins = (other for other in own if name and setup and _setup(other) == setup)
            label = FRAMEWORKS[name].label if name else "fedtab"
            found.append(Contender(division, model, label, runs, next(twins, ())))
    return found


def _setup(runs: Sequence[Run]) -> dict[str, Any] | None:
    for record in (run.record for run in runs if run.record):
        given = record.settings.items()
        settings = {key: value for key, value in given if key not in ("framework", "patience")}
        return {"type": record.model_type, **settings}
    return None


def _bytes_of_rounds(record: Record) -> float | None:
    total = traffic(record)
    return None if total is None else total - record.costs.get("setup_bytes", 0)
