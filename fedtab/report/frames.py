"""A study's results as DataFrames, for `fedtab.load_results`."""

from collections.abc import Callable
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from fedtab.errors import FedtabError
from fedtab.files import damaged
from fedtab.report.aggregate import COLUMNS, run_row
from fedtab.report.results.selection import Run
from fedtab.runs.folder import PREDICTIONS
from fedtab.runs.grid import RunKey
from fedtab.runs.record import HISTORY, RECORD, read_record

METRICS = "metrics.csv"
_TEXTS = ("dataset", "partition", "clients", "model", "label", "positive")
_RAN = ("ok", "diverged")


class Results:
    """Each table starts with dataset, partition, clients, model and seed, which name a run.

    metrics: a row for each planned run, as in metrics.csv. Until that exists, for each record.
    history: a row for each round of each run.
    predictions: a row for each test row of each run that keeps them.
    The last two are read on first use.
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()
        # After a failure only the first is up to date. It goes when the study is complete.
        places = self.folder / "partial" / METRICS, self.folder / METRICS
        path = next(filter(Path.is_file, places), None)
        self.metrics = _read_metrics(path) if path else _metrics_of_records(self.folder)
        if self.metrics.empty:
            raise FedtabError(f"{folder} holds no run. Name a study's folder: results/NAME.")
        ran = self.metrics[self.metrics["status"].isin(_RAN)][list(RunKey._fields)]
        self._ran = [RunKey(*row) for row in ran.itertuples(index=False)]

    def __repr__(self) -> str:
        return f"<Results of {len(self.metrics)} runs in {self.folder}>"

    @cached_property
    def history(self) -> pd.DataFrame:
        return self._joined(HISTORY, _read_csv, ["round", "valid_loss", "valid_score"])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self._joined(PREDICTIONS, pd.read_parquet, ["row_id", "truth", "prediction"])

    def _joined(
        self, name: str, read: Callable[[Path], pd.DataFrame], least: list[str]
    ) -> pd.DataFrame:
        """least: the columns of the result if no run has this file."""
        parts = {}
        for key in self._ran:
            folder = self.folder / key.folder
            if not (folder / RECORD).is_file():
                raise FedtabError(f"{folder} has lost its {RECORD}. Run the study again.")
            record = read_record(folder)
            if name in record.files or (folder / name).is_file():
                parts[key] = read(record.checked_file(folder, name))
        if not parts:
            return pd.DataFrame(columns=[*RunKey._fields, *least])
        keys = pd.DataFrame(list(parts))
        keys = keys.loc[keys.index.repeat([len(part) for part in parts.values()])]
        rows = pd.concat(parts.values(), ignore_index=True)
        return pd.concat([keys.reset_index(drop=True), rows], axis="columns")


def _read_metrics(path: Path) -> pd.DataFrame:
    try:
        metrics = _read_csv(path)
        metrics["clients"] = [own if own == "sites" else int(own) for own in metrics["clients"]]
        return metrics.astype({"seed": int, "status": str})
    except (ValueError, KeyError) as error:
        raise damaged(path) from error


def _metrics_of_records(folder: Path) -> pd.DataFrame:
    """For a study that has not got as far as its tables."""
    rows = []
    for path in sorted(folder.glob(f"runs/*/*/*/*/*/{RECORD}")):
        record = read_record(path.parent)
        key = RunKey(*(getattr(record, name) for name in RunKey._fields))
        rows.append(run_row(Run(key, record.status, record.reason, record)))
    return pd.DataFrame(rows, columns=COLUMNS)


def _read_csv(path: Path) -> pd.DataFrame:
    """Names stay text, even `2024` or `NA`."""
    texts = dict.fromkeys(_TEXTS, str)
    return pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])
