"""Tables in files: delimited text, Excel, Parquet and LIBSVM."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fedtab.ingest.combine import NAMING_COLUMNS, named_columns
from fedtab.ingest.sheets import Sheet, read_sheet


def read(paths: Sequence[Path], entry: dict[str, Any]) -> Iterator[Sheet]:
    for path, file in zip(paths, entry["files"], strict=True):
        names = [
            *named_columns(entry, [*NAMING_COLUMNS, "rename"]),
            *named_columns(file, ["rename", "values"]),
        ]
        yield read_sheet(path, {**entry, **file}, {name for _, name in names})
