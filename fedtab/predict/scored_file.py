"""`fedtab predict`: a file's rows, with their predictions beside them."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.files import atomic
from fedtab.ingest.cells.notation import Notation
from fedtab.predict.scorer import PREDICTION, Scored, Scorer
from fedtab.runs.decision import Decision
from fedtab.runs.folder import HASHED

SEPARATORS = {".csv": ",", ".tsv": "\t"}
# Spreadsheets take text for a formula if it starts with one of these signs. A signed number, or a
# sign alone, is harmless.
_FORMULA = re.compile(r"(?![-+][0-9.,]*([0-9][eE][-+]?[0-9]+)?%?\Z)\s*[-+=@]")


def score_files(
    run: Path,
    files: Sequence[Path],
    output: Path | None,
    site: str | None,
    reading: Mapping[str, Any],
    allow_unknown_sites: bool = False,
    threshold: float | None = None,
) -> list[str]:
    """Write to `output`, or print. Return what to tell the user.

    files: one, or one for each party that holds some of the columns.
    """
    check_output(output, run, files)
    scorer = Scorer(run, threshold)
    source = files[0] if len(files) == 1 else list(files)
    scored = scorer.score(source, site, reading, allow_unknown_sites)
    table, remarks = _joined(scored, scorer.schema)
    lines = [f"Warning: {warning}" for warning in (*scored.warnings, *remarks)]
    write_table(table, output, scored.notation)
    done = f"Wrote {len(table):,} row{'' if len(table) == 1 else 's'} to {output}"
    return [*lines, *scorer.remarks(), *[done] * bool(output)]


def write_table(table: pd.DataFrame, output: Path | None, notation: Notation) -> None:
    """In the format that the name asks for. Without one, print CSV."""
    if output is None:
        _write_text(table, sys.stdout.buffer, ",", notation)
        return
    with atomic(output) as scratch, scratch.open("wb") as file:
        if separator := SEPARATORS.get(output.suffix.lower()):
            _write_text(table, file, separator, notation)
        else:
            _write_parquet(table, file)


def write_predictions_by_id(
    ids: pd.DataFrame, predicted: np.ndarray, schema: Schema, decision: Decision, output: Path
) -> None:
    """For rows of which no one party has all the cells."""
    scored = Scored(ids, decision.recalibrated(predicted), [], Notation(), decision)
    write_table(_joined(scored, schema)[0], output, Notation())


def check_output(output: Path | None, run: Path, files: Sequence[Path]) -> None:
    if output is None:
        return
    inputs = [*files, *(run / name for name in HASHED)]
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise FedtabError(f"--output {output} would overwrite an input. Give another name.")
    if output.is_dir() or output.suffix.lower() not in (*SEPARATORS, ".parquet"):
        raise FedtabError(f"--output {output} should be a .csv, .tsv or .parquet file.")


def _joined(scored: Scored, schema: Schema) -> tuple[pd.DataFrame, list[str]]:
    """Append the predictions to the given rows. Also return a remark on each renamed column."""
    added = {PREDICTION: scored.predicted}
    if schema.task == "classification":
        added[PREDICTION] = scored.labels(schema.classes).to_numpy(object, na_value=None)
        names = (f"probability_{name}" for name in schema.classes)
        added |= dict(zip(names, scored.predicted.T, strict=True))
    cells, remarks = scored.cells.reset_index(drop=True), []
    for name in [name for name in added if name in cells.columns]:
        other = name
        while other in added or other in cells.columns:
            other += "_"
        cells = cells.rename(columns={name: other})
        remarks.append(f"The file's own column '{name}' is written as '{other}'.")
    return pd.concat([cells, pd.DataFrame(added)], axis=1), remarks


def _write_parquet(table: pd.DataFrame, file: IO[bytes]) -> None:
    """A spreadsheet's column may mix numbers, dates and words. It is then stored as text."""
    objects = [name for name, column in table.items() if column.dtype == object]
    mixed = [name for name in objects if table[name].dropna().map(type).nunique() > 1]
    table.astype(dict.fromkeys(mixed, str)).to_parquet(file, index=False)


def _write_text(table: pd.DataFrame, file: IO[bytes], separator: str, given: Notation) -> None:
    """Write the given cells unchanged, and the predictions in the same notation."""
    if separator == "," and given.separator == ";":
        separator = ";"
    columns = [_guarded(column) for _, column in table.items()]
    pd.concat(columns, axis=1).to_csv(
        file,
        sep=separator,
        decimal="," if given.separator and given.decimal == "," else ".",
        header=[_as_text(name) for name in table.columns],
        index=False,
        encoding="utf-8",
        lineterminator="\r\n",  # as in RFC 4180; a cell with either sign is then quoted
    )


def _guarded(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "O":
        return column
    return pd.Series([*map(_as_text, column.tolist())], column.index, object)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
