"""Applying a run's model to a user's table, each row by its own site's model if it is personal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedtab.data.schema import Column, Schema
from fedtab.errors import FedtabError, suggest
from fedtab.federation.learner import PersonalModels
from fedtab.ingest.cells.categories import find_categories
from fedtab.ingest.cells.notation import Notation
from fedtab.ingest.new_rows import NewRows, read_new_rows
from fedtab.runs.decision import Decision, read_decision
from fedtab.runs.folder import ARRAYS, DESCRIPTION
from fedtab.runs.model import read_model, read_sites
from fedtab.runs.record import LEARNED_NOTHING, RECORD, Record, read_record
from fedtab.runs.serving import predict_rows

CLIENT_NUMBER = "client"  # as in a partition's test.parquet
SITES_SHOWN = 30
PREDICTION = "prediction"
SHOWN = 5
LEAVE_EMPTY = (
    "To leave such rows empty, add --allow-unknown-sites (in Python, `allow_unknown_sites=True`)."
)


@dataclass(frozen=True)
class Sites:
    """Chooses the personal model that predicts each row.

    names: each client's sites. Empty if the clients are simulated; they then go by their numbers.
    column: the column that named the sites in training.
    """

    personal: PersonalModels
    names: Sequence[Sequence[str]]
    column: str | None

    def clients(self, by_number: bool = False) -> dict[str, int]:
        """The client of each site that has a model."""
        return {
            site: client
            for client, own in enumerate(self.personal.models)
            if own is not None
            for site in (self.names[client] if self.names and not by_number else [str(client)])
        }

    def owners(self, new: NewRows, site: str | None, allow_unknown: bool) -> np.ndarray:
        """Each row's client; -1 for an unknown one, if allowed. `site` is that of all rows."""
        is_test_file = {"row_id", CLIENT_NUMBER} <= set(new.cells) and not any(new.sites)
        by_number = is_test_file or not self.names
        sites = _client_numbers(new.cells, site) if by_number else new.sites
        clients = self.clients(by_number)
        owner = np.array([clients.get(name or "", -1) for name in sites], np.int64)
        # If no row has a model, the sites are most likely misnamed.
        if (owner >= 0).all() or (allow_unknown and (owner >= 0).any()):
            return owner
        first = int(owner.argmin())
        row, kind = new.cells.index[first], "client" if by_number else "site"
        cure = f" {LEAVE_EMPTY}" if (owner >= 0).any() else ""
        if sites[first]:
            raise FedtabError(
                f"This run has a model for each {kind}, but none for '{sites[first]}' in row "
                f"{row}. {suggest(sites[first], clients)} "
                f"To predict for others, use the run of a global model.{cure}"
            )
        more = f" and {len(clients) - SITES_SHOWN:,} more" if len(clients) > SITES_SHOWN else ""
        allowed = ", ".join([*clients][:SITES_SHOWN]) + more
        raise FedtabError(
            f"This run has a model for each {kind}, but row {row} names no {kind}. Give each row's "
            f"{kind} in a column '{CLIENT_NUMBER if by_number else self.column}', or one for all "
            f"rows with --site (in Python, `site=`). Allowed: {allowed}.{cure}"
        )


def _client_numbers(cells: pd.DataFrame, site: str | None) -> list[str | None]:
    if site is not None or CLIENT_NUMBER not in cells:
        return [site] * len(cells)
    # A column of whole numbers with a gap holds floats.
    return cells[CLIENT_NUMBER].astype(str).str.strip().str.removesuffix(".0").fillna("").tolist()


@dataclass(frozen=True)
class Scored:
    cells: pd.DataFrame  # the rows as they were given
    predicted: np.ndarray  # as `Model.predict` gives it, with NaN for a row that is left empty
    warnings: list[str]
    notation: Notation  # of the cells
    decision: Decision  # whose recalibration `predicted` already has
    rows: NewRows | None = None

    def labels(self, classes: Sequence[Any]) -> pd.Series:
        """Each row's class, by the threshold if there is one."""
        chosen = pd.Series(pd.Index(classes).take(self.decision.choices(self.predicted)))
        is_empty = np.isnan(self.predicted[:, 0])
        # A nullable type keeps whole numbers and truth values as they are.
        return chosen.convert_dtypes().mask(is_empty) if is_empty.any() else chosen


class Scorer:
    """threshold: in place of the model's own."""

    def __init__(self, folder: Path, threshold: float | None = None) -> None:
        record = read_record(folder) if (folder / RECORD).is_file() else None
        _require_model(folder, record)
        self.model, self.schema = read_model(folder)
        if record:
            record.checked_file(folder, ARRAYS)
        self.decision = read_decision(folder)
        if threshold is not None:
            self.decision = self.decision.with_threshold(threshold, self.schema)
        self.warnings = _mention_run(record, self.decision) if record else []
        self.warnings += filter(None, [self.decision.note])
        self.sites: Sites | None = None
        if isinstance(self.model, PersonalModels):
            column = self.schema.reading.get("client_column")
            self.sites = Sites(self.model, read_sites(folder), column)

    def remarks(self) -> list[str]:
        if (threshold := self.decision.threshold) is None:
            return []
        positive = self.schema.classes[1]
        return [f"A row is given '{positive}' if its probability is at least {threshold:.4g}."]

    def score(
        self,
        source: Any,
        site: str | None,
        reading: Mapping[str, Any],
        allow_unknown_sites: bool = False,
        further: Sequence[Column] = (),
    ) -> Scored:
        """The arguments are those of `read_new_rows`, but `site` may be a client's number."""
        is_number = self.sites is not None and not self.sites.names
        known = self.schema.reading.get("site_names")
        # Check this first. A misspelt site would skip its own cleaning, and fail on its cells.
        if site and known and not is_number and find_categories([site], known)[0] < 0:
            cure = suggest(site, known) + ("" if self.sites else " For a new site, name no site.")
            raise FedtabError(f"The site '{site}' was not in the training. {cure}")
        named = None if is_number else site
        new = read_new_rows(source, self.schema, named, settings=reading, further=further)
        owner = np.zeros(len(new.features), int)
        if self.sites:
            owner = self.sites.owners(new, site, allow_unknown_sites)
        predicted = predict_rows(self.model, self.schema, new.features, owner)
        if (is_lost := ~np.isfinite(predicted).T & (owner >= 0)).any():
            row = new.cells.index[is_lost.nonzero()[-1].min()]
            raise FedtabError(f"The prediction for row {row} is not finite. Use another run.")
        gaps = _mention_gaps(new.features, self.schema)
        warnings = [*self.warnings, *new.warnings, *_mention_empty(new.cells, owner), *gaps]
        predicted = self.decision.recalibrated(predicted)
        return Scored(new.cells, predicted, warnings, new.notation, self.decision, new)


def _mention_empty(cells: pd.DataFrame, owner: np.ndarray) -> list[str]:
    if not len(rows := cells.index[owner < 0]):
        return []
    return [
        f"{len(rows):,} of {len(cells):,} rows have no prediction, because their site is not given "
        f"or has no model. The first is row {rows[0]}."
    ]


def _mention_gaps(features: np.ndarray, schema: Schema) -> list[str]:
    is_gap = np.isnan(features)
    counts = is_gap.sum(axis=0)
    worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if not len(worst):
        return []
    shown = ", ".join(f"'{schema.columns[c].name}' ({counts[c]:,})" for c in worst[:SHOWN])
    more = f" and {len(worst) - SHOWN:,} more columns" if len(worst) > SHOWN else ""
    rows = f"{is_gap.any(axis=1).sum():,} of {len(features):,} rows"
    return [f"Gaps in {rows} are treated as in training: {shown}{more}."]


def _mention_run(record: Record, decision: Decision) -> list[str]:
    if record.status == "diverged":
        return [f"This run diverged. Its model is that of round {record.costs['best_round']}."]
    if decision.threshold is not None and record.scores.get("auc", 0) > 0.5:
        return []  # a rare class may never be the most likely one
    return [f"This run learned nothing: {LEARNED_NOTHING}."] if record.learned_nothing else []


def _require_model(folder: Path, record: Record | None) -> None:
    if (folder / DESCRIPTION).is_file():
        return
    if record and record.reason:
        raise FedtabError(f"The run {folder} has no model ({record.status}): {record.reason}.")
    if record:
        raise FedtabError(f"The run {folder} lacks {DESCRIPTION}. `fedtab run` trains it again.")
    example = "results/STUDY/runs/DATASET/PARTITION/CLIENTS/MODEL/SEED"
    below = (
        path.parent for depth in range(1, 8) for path in folder.glob("*/" * depth + DESCRIPTION)
    )
    raise FedtabError(
        f"There is no {folder / DESCRIPTION}. Give the folder of a finished run, such as "
        f"{next(below, example)}."
    )
