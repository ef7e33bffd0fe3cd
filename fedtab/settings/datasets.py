"""What describes a data set, in the catalogue or in a study."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from fedtab.settings.base import Integer, Number, Settings
from fedtab.settings.decisions import Threshold


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("needs quotes, because YAML reads yes, no, on, off, true and false itself")
    return str(value) if isinstance(value, int | float) else value


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)  # unlike codecs.lookup, this refuses codecs such as hex
    except LookupError:
        raise ValueError("should be an encoding such as utf-8, cp1252 or utf-16") from None
    return name


def _known_separator(sign: str) -> str:
    if len(sign) != 1 and sign != "spaces":
        raise ValueError("should be one character, or the word spaces")
    return sign


def listed(value: Any) -> Any:
    """Let one value stand for a list of one."""
    return [value] if isinstance(value, str | int | float) else value


def _by_column(value: Any) -> Any:
    """Let a list stand for a mapping. An entry is a column's name, or maps it to its edges."""
    if not isinstance(entries := listed(value), list | tuple):
        return value
    if any(isinstance(entry, list) for entry in entries):
        raise ValueError("should list columns, or map them to edges, as in {sex: null, age: [65]}")
    named = (entry if isinstance(entry, dict) else {entry: None} for entry in entries)
    return {name: edges for entry in named for name, edges in entry.items()}


def _ascending(edges: Sequence[float]) -> Sequence[float]:
    if not edges or any(low >= high for low, high in pairwise(edges)):
        raise ValueError("should list the edges between the bands in ascending order")
    return edges


Edges = Annotated[tuple[Number, ...], BeforeValidator(listed), AfterValidator(_ascending)]
Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(listed)]
FileName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]


class RemoteFile(Settings):
    name: FileName
    urls: Annotated[Texts, Field(min_length=1)]  # tried in this order
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    skip_rows: Integer | None = Field(None, ge=0)
    add: dict[Text, Text] = Field({})  # columns with one value for all rows of the file


class Shape(Settings):
    """Known before a download. It serves planning and estimates, and changes no result."""

    rows: Integer = Field(ge=1)
    columns: Integer = Field(ge=1)
    classes: Integer = Field(0, ge=0)


# These say where a table lies in its file. A real site sets them itself, and takes none from the
# coordinator: a header moved by one row would send that row's cells out as column names.
PLACE_KEYS = (
    "format",
    "sheet",
    "separator",
    "encoding",
    "skip_rows",
    "header",
    "header_rows",
    "sheet_column",
)


class FileSettings(Settings):
    """How to read a file. What is None is guessed."""

    format: Literal["text", "excel", "parquet", "libsvm", "stata", "spss", "sas", "arff"] | None = (
        None
    )
    sheet: Text | None = None
    sheet_column: Text | None = None  # reads all sheets, and holds each row's sheet
    separator: Annotated[str, AfterValidator(_known_separator)] | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    skip_rows: Integer | None = Field(None, ge=0, le=1_000_000)
    header: bool | None = None
    header_rows: Integer | None = Field(None, ge=1, le=100)  # the names, and the rows below them
    columns: Texts = ()  # for a file without a header
    rename: dict[Text, Text] = Field({})
    values: dict[Text, dict[Text, Text | None]] = Field({})


class DatasetSettings(FileSettings):
    task: Literal["classification", "regression"]
    target: Text
    positive: Text | None = None
    # In place of the study's. Preprocessing reads neither.
    threshold: Threshold | None = None
    recalibrate: bool = False
    path: Texts = ()
    federation: Text | None = None  # the folder that `fedtab invite` made
    # By default it is random, and per-site at real sites.
    split: Literal["random", "per-site", "time", "new-site"] | None = None
    files: tuple[RemoteFile, ...] = ()
    folder: FileName | None = None  # in the mirror and the downloads; by default the set's name
    reader: str = "table"  # a key of registry.READERS
    options: dict[str, Integer | bool | str] = Field({})  # of a reader that needs no file
    client_column: Text | None = None
    group_column: Text | None = None
    id_column: Text | None = None  # joins the files, one per party
    time_column: Text | None = None
    weight_column: Text | None = None
    subgroups: Annotated[dict[Text, Edges | None], BeforeValidator(_by_column)] = Field(
        {}, max_length=20
    )
    sites: dict[Text, FileSettings] = Field({})  # by the file's name
    drop: Texts = ()
    categorical: Texts = ()
    missing: Texts = ()
    years_from: dict[Text, Annotated[Integer, Field(ge=1700, le=2100)]] = Field({})  # by column
    offsets: dict[Text, Number] = Field({})  # by column
    drop_incomplete: bool = False
    rows: Integer | None = Field(None, ge=10)
    shape: Shape | None = None
    credit: Text = ""
    licence: Text = ""
