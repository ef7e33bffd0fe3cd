"""The figures that others have published, as shipped in config/published/."""

import csv
from dataclasses import dataclass
from functools import cache
from typing import Any, TypedDict

from fedtab.layout import WORKFLOW
from fedtab.stamp import fingerprint

# A data set, partition, client count, model type and method: what a run must share with a cell.
Setup = tuple[str, str, int | str, str, str]


@dataclass(frozen=True)
class PublishedCell:
    """model, method: what stands for it in fedtab; an empty model if nothing does.
    heading: the source's own name for that.
    mean, std: accuracy, AUC and R² are fractions; MSE is in the target's units.
    """

    table: str
    dataset: str
    partition: str
    clients: int
    model: str
    metric: str
    mean: float
    std: float | None = None
    method: str = "plain"
    heading: str = ""

    @property
    def setup(self) -> Setup:
        return self.dataset, self.partition, self.clients, self.model, self.method


@dataclass(frozen=True)
class Publication:
    citation: str
    cells: tuple[PublishedCell, ...]
    checksum: str


class Overlap(TypedDict):
    """What a study has in common with a publication, as a job's spec holds it."""

    source: str  # the publication's name
    checksum: str  # of its file, so that correcting a figure redraws the table
    kinds: dict[str, tuple[str, str]]  # each model's type and method
    changes: dict[str, str]  # by data set, how it differs from the catalogue's


@cache
def publication(name: str) -> Publication:
    """Read a CSV file whose first line is a comment with the citation."""
    text = (WORKFLOW / "config" / "published" / f"{name}.csv").read_text(encoding="utf-8")
    comment, *lines = text.splitlines()
    cells = tuple(map(_cell, csv.DictReader(lines)))
    return Publication(comment.removeprefix("# "), cells, fingerprint(text))


def _cell(row: dict[str, Any]) -> PublishedCell:
    row |= {name: float(row[name]) for name in ("mean", "std") if name in row}
    row["clients"] = int(row["clients"])
    return PublishedCell(**row)
