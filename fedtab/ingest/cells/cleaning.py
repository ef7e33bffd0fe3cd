"""Trimming cells, marking gaps and making the study's replacements."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fedtab.data.schema import Replacements
from fedtab.ingest.cells.categories import number_of
from fedtab.ingest.cells.numbers import parse
from fedtab.ingest.cells.parts import Part

# What a workbook's error cells become when it is saved as text.
ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
MISSING = ("?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", *ERRORS)


def clean(part: Part, missing: Collection[str], values: Replacements, own: Replacements) -> Part:
    """Return numbers or trimmed text. A site's `own` replacements come before the data set's."""
    if labels := part.notation.labels:
        # A study may name a labelled value by its code.
        named = {number_of(old) for old in (*missing, *values, *own)} - {None}
        part = _replaced(
            part, {c: label for c, label in labels.items() if number_of(c) not in named}
        )
    if own:
        part = _replaced(part, own)
    return _replaced(part, {**dict.fromkeys(["", *missing]), **values})


def _replaced(part: Part, changes: Replacements) -> Part:
    """Apply `changes` to the cells. Numbers match by value, so -99 matches -99.0 too."""
    by_number = {number_of(old): new for old, new in changes.items()}
    by_number.pop(None, None)
    if part.holds_numbers and not any(by_number.values()):
        cells = part.cells.mask(part.cells.isin(list(by_number))) if by_number else part.cells
        return replace(part, cells=cells)
    text, decimal = part.text().str.strip(), part.notation.decimal
    cells = text
    if by_number:
        cells = _put(cells, pd.Series(parse(text, decimal)), by_number, decimal)
    return replace(part, cells=_put(cells, text, changes, decimal))


def _put(cells: pd.Series, keys: pd.Series, changes: Mapping, decimal: str | None) -> pd.Series:
    hits = np.flatnonzero(keys.isin(list(changes)))
    if not hits.size:
        return cells
    written = {
        old: new.replace(".", decimal or ".") if new and number_of(new) is not None else new
        for old, new in changes.items()
    }
    changed = cells.array.copy()
    changed[hits] = pd.array(keys.iloc[hits].map(written), dtype=cells.dtype)
    return pd.Series(changed, cells.index, name=cells.name)
