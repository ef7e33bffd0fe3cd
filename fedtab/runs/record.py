"""A run's record and history: all that tables and figures are made from."""

import csv
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from fedtab.federation.learner import Details
from fedtab.federation.rounds import RoundResult
from fedtab.files import read_stored, require_recorded, write_json, write_text
from fedtab.runs.summaries.jackknife import PartScores

FORMAT_VERSION = 1
RECORD = "record.json"
HISTORY = "history.csv"
FAILURE = "failure.txt"  # in place of a record: why the job failed
ROUNDING = 1e-9
RARE_SHARE = 0.15
LEARNED_NOTHING = "it predicts one class, or does no better than chance or the mean"

Status = Literal["ok", "diverged", "skipped", "failed"]


@dataclass(frozen=True)
class DataSummary:
    """The data of a run, in counts.

    client_counts: training rows [clients][groups]. The groups are the classes or, for
        regression, ranges of the target; `groups` names them. Both are empty if the run was
        skipped.
    dropped_rows: training and validation rows that the partition gave to no client.
    split: "time" or "new-site", and otherwise "random".
    test_from: where the test period begins. held_out: the test sites' numbers, by name.
    """

    task: str
    checksum: str
    train_rows: int
    valid_rows: int
    test_rows: int
    dropped_rows: int
    features: int
    classes: int  # 0 for regression
    groups: list[str]
    client_counts: list[list[int]]
    split: str = "random"
    test_from: str = ""
    held_out: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Record:
    """What one run was and what came of it.

    clients: as the study gives it, a number or "sites".
    scores: on the test rows: accuracy and auc, or mse and r2. Those of a diverged run come from
        its best round before that; it has none if there was no such round.
        With scope "personal", each row is predicted by its own client's model.
    client_scores: for each client, `test_rows` and, if it has some, the scores on them.
    shares: with two classes, the sensitivity, specificity and precision of the most likely class.
    valid_scores: `valid_rows`, and the stored model's scores on them. Empty for a private run.
    client_valid_scores: for each client, `valid_rows` and its `log_loss` or `mse` on them.
    parts: the scores of subgroups and held-out sites, and what intervals are made from.
    costs: rounds, best_round, train_seconds, peak_mb, bytes_up, bytes_down. Empty if skipped.
    details: facts of the model type, such as device, ranks, bytes_computed and warnings.
    stamp: fingerprints of the settings and code that made the run.
    files: the SHA-256 of the run's other files, by name. Releases up to 0.2.0 recorded none.
    """

    dataset: str
    partition: str
    clients: int | str
    model: str
    seed: int
    status: Status
    data: DataSummary
    model_type: str
    settings: dict[str, Any]
    reason: str = ""  # why the status is not "ok"
    scope: str = "global"
    scores: dict[str, float] = field(default_factory=dict)
    client_scores: list[dict[str, float]] = field(default_factory=list)
    shares: dict[str, float] = field(default_factory=dict)
    valid_scores: dict[str, float] = field(default_factory=dict)
    client_valid_scores: list[dict[str, float]] = field(default_factory=list)
    costs: dict[str, float] = field(default_factory=dict)
    details: Details = field(default_factory=lambda: Details())
    versions: dict[str, str] = field(default_factory=dict)
    stamp: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    parts: list[PartScores] = field(default_factory=list)

    @cached_property
    def parts_by_name(self) -> dict[tuple[str, ...], PartScores]:
        return {(part.kind, *part.name): part for part in self.parts}

    @property
    def learned_nothing(self) -> bool:
        """Whether it predicts one class, or does no better than chance or the test rows' mean."""
        # A rare class may never be the most likely one, however well the model tells its risk.
        share = self.scores.get("observed_share", 0.5)
        if min(share, 1 - share) < RARE_SHARE and self.scores["brier"] < share * (1 - share):
            return False
        if self.details.get("predicts_one_class"):
            return True
        # A run of 0.2.0 that predicts one class shows only by its balanced accuracy.
        if "balanced_accuracy" in self.scores and self.data.classes:
            return self.scores["balanced_accuracy"] <= 1 / self.data.classes + ROUNDING
        return self.scores.get("r2", 1) <= ROUNDING

    def checked_file(self, folder: Path, name: str) -> Path:
        require_recorded(folder / name, self.files.get(name), RECORD)
        return folder / name


def write_record(folder: Path, record: Record) -> None:
    write_json(folder / RECORD, {"format_version": FORMAT_VERSION, **asdict(record)})


def read_record(folder: Path) -> Record:
    return read_stored(folder / RECORD, FORMAT_VERSION, Record)


def write_history(folder: Path, history: Sequence[RoundResult]) -> None:
    text = io.StringIO()
    names = [column.name for column in fields(RoundResult) if column.name != "logged"]
    logged = dict.fromkeys(name for result in history for name in result.logged)
    writer = csv.DictWriter(text, [*names, *logged], extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows({**result.logged, **asdict(result)} for result in history)
    write_text(folder / HISTORY, text.getvalue())
