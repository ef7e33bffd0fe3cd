"""CSV that programs can read and spreadsheets won't execute."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from fedtab.files import write_text
from fedtab.report.phrases import one_line

Value = str | float | bool | None


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Value]]) -> None:
    """Write one line per row. A column that a row lacks is left empty."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_field(row.get(column)) for column in columns] for row in rows)
    write_text(path, text.getvalue())


def _field(value: Value) -> Value:
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str):
        return value
    line = one_line(value)
    # Spreadsheets take text that starts with one of these signs for a formula.
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line
