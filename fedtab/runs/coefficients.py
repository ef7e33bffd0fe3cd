"""A regression's coefficients.csv: `term`, `estimate`, `std_error`, and what else it needs."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from fedtab.federation.learner import Coefficient
from fedtab.files import write_text
from fedtab.runs.folder import COEFFICIENTS

# Spreadsheets take text that starts with one of these signs for a formula, unless a quote leads.
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def write_coefficients(folder: Path, coefficients: Sequence[Coefficient]) -> None:
    rows = []
    for own in coefficients:
        row = {"term": _inert(own.term), "estimate": own.estimate, "std_error": own.std_error}
        row |= zip(("class", "against"), map(_inert, own.classes or ()), strict=False)
        row |= zip(("from", "to"), own.span or (), strict=False)
        rows.append(row)
    text = io.StringIO()
    columns = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, [*columns], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_text(folder / COEFFICIENTS, text.getvalue())


def read_coefficients(path: Path) -> list[Coefficient]:
    with path.open(encoding="utf-8", newline="") as file:
        return [
            Coefficient(
                _plain(row["term"]),
                float(row["estimate"]) if row["estimate"] else None,
                float(row["std_error"]) if row["std_error"] else None,
                (_plain(row["class"]), _plain(row["against"])) if "class" in row else None,
                (float(row["from"]), float(row["to"])) if row.get("from") else None,
            )
            for row in csv.DictReader(file)
        ]


def _inert(text: str) -> str:
    return f"'{text}" if text.startswith(_FORMULA_SIGNS) else text


def _plain(text: str) -> str:
    return text.removeprefix("'") if text[1:].startswith(_FORMULA_SIGNS) else text
