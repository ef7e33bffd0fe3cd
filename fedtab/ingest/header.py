"""Where a table starts in its file, and what its columns are called."""

import csv
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fedtab.errors import FedtabError
from fedtab.ingest.names import name_key

TOP_ROWS = 100  # in which the table must start
UNNAMED = "column {}"


@dataclass(frozen=True)
class Start:
    skipped: int  # rows above the table
    names: list[str] | None  # None without a header
    matches: int = 0  # wanted names in the header

    @property
    def first_data_row(self) -> int:
        return self.skipped + (self.names is not None)

    @property
    def layout(self) -> dict[str, Any]:
        return {"skip_rows": self.skipped, "header": self.names is not None}


def find_start(
    top: Sequence[Sequence[Any]], settings: Mapping[str, Any], wanted: Collection[str]
) -> Start:
    """Find the header, which is the row that names the `wanted` columns. Titles may be above it."""
    rows = [["" if cell is None else str(cell).strip() for cell in row] for row in top]
    filled = {place: sum(map(bool, row)) for place, row in enumerate(rows)}
    places = [place for place in filled if filled[place] and place >= settings.get("skip_rows", 0)]
    if not places:
        raise ValueError("it has no rows")
    width = max(filled[place] for place in places)
    places = places[:1] if "skip_rows" in settings else places
    has_header = settings.get("header", False if "columns" in settings else None)
    keys = set(map(name_key, wanted))
    by_place = {key for key in keys if re.fullmatch(r"column[1-9]\d*", key)}
    if has_header is not False:
        found = {place: keys & set(map(name_key, rows[place])) for place in places}
        best = max(places, key=lambda place: (len(found[place]), filled[place] > width / 2))
        # A study that names `column 3` expects no header there, so it takes more matches to believe
        # in one.
        unnamed = (int(key.removeprefix("column")) for key in by_place - found[best])
        is_doubtful = any("".join(rows[best][number - 1 : number]) for number in unnamed)
        if len(found[best]) > (width / 2 if is_doubtful else 0):
            return Start(best, rows[best], len(found[best]))
    first = next((place for place in places if filled[place] > 1 or width <= 2), places[0])
    if has_header is None and not by_place:
        has_header = _starts_with_header(rows[first:])
    return Start(first, rows[first] if has_header else None)


def _starts_with_header(rows: Sequence[Sequence[str]]) -> bool:
    """Ask DuckDB whether the first row looks like a header."""
    import duckdb  # slow to load, and not needed where the study says enough

    config: Any = {"threads": 1, "autoload_known_extensions": False}
    query = "select HasHeader from sniff_csv(?, delim = '\t', null_padding = true, comment = '')"
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=config) as connection:
        sample = Path(folder, "sample.csv")
        with sample.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)
        try:
            return bool(connection.execute(query, [str(sample)]).fetchall()[0][0])
        except duckdb.Error as error:
            raise ValueError("its layout is unclear") from error


def name_columns(
    cells: pd.DataFrame, header: Sequence[str] | None, given: Sequence[str] | None, file: str
) -> pd.DataFrame:
    """Name the columns as `given` in the study, else by the header, else by their position."""
    if given is not None:
        surplus = cells.iloc[:, len(given) :]
        if len(given) > cells.shape[1] or not all(is_blank(c).all() for _, c in surplus.items()):
            raise FedtabError(
                f"{file} has {cells.shape[1]} columns, but {len(given)} are expected. See "
                "`columns` and `separator`."
            )
        cells = cells.iloc[:, : len(given)]
    names = given or header or [""] * cells.shape[1]
    labels = [name or UNNAMED.format(place) for place, name in enumerate(names, 1)]
    cells.columns = labels if given else _numbered(labels)
    if repeated := repeated_names(cells.columns):
        raise FedtabError(
            f"{file} has several columns named '{repeated[0]}'. Give each its own name; if the "
            "file has no header, set `header: false` or list the names under `columns`."
        )
    if given or not header:
        return cells
    # A separator at the end of each line makes a column with neither a name nor values.
    unnamed = [label for label, name in zip(cells.columns, names, strict=True) if not name]
    return cells.drop(columns=[label for label in unnamed if is_blank(cells[label]).all()])


def repeated_names(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def _numbered(names: Sequence[str]) -> list[str]:
    """A name's second column becomes `name_2`, or takes the next number that is free."""
    taken, numbered = set(map(name_key, names)), []
    uses: Counter[str] = Counter()
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and name_key(f"{name}_{uses[name]}") in taken:
            uses[name] += 1
        numbered.append(f"{name}_{uses[name]}" if uses[name] > 1 else name)
        taken.add(name_key(numbered[-1]))
    return numbered


def is_blank(column: pd.Series) -> pd.Series:
    if column.dtype == object:
        return column.isna() | column.map(lambda cell: isinstance(cell, str) and not cell.strip())
    if isinstance(column.dtype, pd.StringDtype):
        return column.isna() | (column.str.strip() == "")
    return column.isna()
