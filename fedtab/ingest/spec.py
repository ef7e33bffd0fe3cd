"""The specs of download and preprocess jobs. Planning imports this, so it needs no pandas.

The keys are those of `fedtab.settings.datasets`, which checks them. Keys at their default are left
out, so that a new setting does not change the specs of existing studies.
"""

from typing import Any, Literal, Required, TypedDict

from fedtab.data.schema import Replacements, Task


class DownloadSpec(TypedDict):
    sha256: str


class _FileSettings(TypedDict, total=False):
    """How to read a file. A key that is absent is guessed."""

    format: str
    sheet: str
    sheet_column: str
    separator: str
    decimal: str
    day_first: bool
    encoding: str
    skip_rows: int
    header: bool
    header_rows: int
    columns: list[str]
    rename: dict[str, str]
    values: dict[str, Replacements]


class FileSpec(_FileSettings, total=False):
    """One file of a data set. Its settings override the data set's."""

    sha256: Required[str]
    name: str  # of the site or party that the file stands for
    add: dict[str, str]  # further columns, each with one value for all rows of the file


class PreprocessSpec(_FileSettings, total=False):
    reader: Required[str]
    files: Required[list[FileSpec]]
    task: Required[Task]
    target: Required[str]
    positive: str
    options: dict[str, Any]  # of a reader that needs no file
    client_column: str
    group_column: str
    id_column: str
    weight_column: str
    time_column: str
    subgroups: dict[str, list[float] | None]
    design: Literal["time", "new-site"]  # the study's `split`, if it is one of these
    drop: list[str]
    categorical: list[str]
    missing: list[str]
    years_from: dict[str, int]
    offsets: dict[str, float]
    drop_incomplete: bool
    rows: int
    split: str  # only where it changes how files are read: see `fedtab.ingest.per_site`
