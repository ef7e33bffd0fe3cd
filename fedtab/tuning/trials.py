"""The finished trials of a search: a table to read, and the state to go on from after a kill."""

import csv
import io
import json
import logging
import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict

from fedtab.errors import FedtabError
from fedtab.files import read_stored, write_json, write_text

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
TABLE = "trials.csv"
STATE = "trials.json"
COLUMNS = ("status", "valid_loss", "valid_score", "rounds", "best_round", "seconds")


@dataclass(frozen=True)
class Trial:
    """valid_loss, valid_score: of the round that a run would keep.
    reason: why the data ruled out a skipped trial.
    """

    values: dict[str, Any]
    status: Literal["ok", "pruned", "diverged", "skipped"]
    valid_loss: float | None = None
    valid_score: float | None = None
    rounds: int = 0
    best_round: int = 0
    seconds: float = 0.0
    reason: str = ""

    @property
    def objective(self) -> float:
        """Settings that diverge in the end are no choice, however well they began."""
        return math.inf if self.valid_loss is None or self.status == "diverged" else self.valid_loss


class _State(TypedDict):
    key: str
    trials: list[Trial]


def read_trials(folder: Path, key: str) -> list[Trial]:
    """Those that are good for `key`, which names the settings, code and data."""
    try:
        content = read_stored(folder / STATE, FORMAT_VERSION, _State)
    except FileNotFoundError:
        return []
    except FedtabError:
        log.warning("%s cannot be read, so the search starts again", folder / STATE)
        return []
    return content["trials"] if content["key"] == key else []


def write_trials(folder: Path, key: str, names: Collection[str], trials: Sequence[Trial]) -> None:
    state = {"format_version": FORMAT_VERSION, "key": key, "trials": [*map(asdict, trials)]}
    write_json(folder / STATE, state)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    headings = (f"search.{name}" if name in ("trial", *COLUMNS) else name for name in names)
    writer.writerow(["trial", *headings, *COLUMNS])
    for number, trial in enumerate(trials, 1):
        values = (_cell(trial.values[name]) for name in names)
        writer.writerow([number, *values, *(getattr(trial, column) for column in COLUMNS)])
    write_text(folder / TABLE, text.getvalue())


def _cell(value: Any) -> str:
    """Text other than a plain word keeps its quotes, so that no spreadsheet runs it."""
    return value if isinstance(value, str) and value.isidentifier() else json.dumps(value)
