"""Tables in files: delimited text, Excel, Parquet and LIBSVM."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fedtab.ingest.combine import NAMING_COLUMNS, named_columns
from fedtab.ingest.sheets import Sheet, read_sheet
from fedtab.ingest.spec import PreprocessSpec


def read(paths: Sequence[Path], spec: PreprocessSpec) -> Iterator[Sheet]:
    for path, file in zip(paths, spec["files"], strict=True):
        names = [
            *named_columns(spec, [*NAMING_COLUMNS, "rename"]),
            *named_columns(file, ["rename", "values"]),
        ]
        yield read_sheet(path, {**spec, **file}, {name for _, name in names})
