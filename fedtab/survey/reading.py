"""Reading the file or folder that the user names, and checking the columns that they name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fedtab.data.schema import Task
from fedtab.errors import FedtabError, suggest
from fedtab.ingest.limits import MAX_FILES, check_limit
from fedtab.ingest.names import format_of, name_key
from fedtab.ingest.sheets import read_sheet
from fedtab.study.datasets import SITE_COLUMN, files_in, folder_notices
from fedtab.survey.differences import usual_file
from fedtab.survey.findings import Finding, Setting, names, one_line, quoted
from fedtab.survey.gaps import odd_cells, replacing
from fedtab.survey.profiles import File, Profile, profile_file

MOST_LISTED = 100


@dataclass(frozen=True)
class Request:
    """What the user passed to `fedtab init`.

    reading: what overrules the reader's guesses, under the study's keys.
    """

    path: Path
    target: str
    client_column: str | None
    drop: tuple[str, ...]
    task: Task | None
    reading: Mapping[str, Any]

    @property
    def named(self) -> dict[str, str]:
        """The flag behind each column name."""
        flags = {self.target: "--target", self.client_column: "--client-column"}
        return dict.fromkeys(self.drop, "--drop") | {n: flag for n, flag in flags.items() if n}


def read_files(request: Request) -> tuple[list[File], list[Finding]]:
    is_folder = request.path.is_dir()
    paths = files_in(request.path) if is_folder else [request.path]
    check_limit(str(request.path), len(paths), "files", MAX_FILES)
    files, failures = [], []
    for path in paths:
        try:
            files.append(profile_file(path, request.reading, request.named))
        except FedtabError as error:
            failures.append(error)
    if not files:
        raise failures[0]
    _require_columns(request, files, is_folder)
    findings = [Finding(str(error), is_urgent=True) for error in failures]
    findings += map(Finding, folder_notices(request.path) if is_folder else ())
    usual = usual_file(files, request.target)
    for place, file in enumerate(files):
        keys = ("sites", file.site, "sheet") if is_folder else ("sheet",)
        if "sheet" in file.layout and request.target not in file.columns:
            files[place] = profile_file(file.path, request.reading, [*usual.columns])
        findings += _sheet_choice(file, files[place], keys)
    return files, findings


def with_sheets_as_sites(request: Request) -> tuple[Request, list[Finding]]:
    """Read all sheets of a workbook that has the same table in several."""
    if request.path.is_dir() or format_of(request.path) != "excel" or "sheet" in request.reading:
        return request, []
    sheet = read_sheet(request.path, request.reading, request.named)
    if len(sheets := sheet.layout.get("sheets", ())) < 2 or request.target not in sheet.cells:
        return request, []
    own = [name for name in sheet.cells if name_key(name) == SITE_COLUMN]
    client = request.client_column or next(iter(own), SITE_COLUMN)
    request_all = replace(request, reading={**request.reading, "sheet_column": client})
    if request.client_column and client not in sheet.cells:
        return request_all, []
    keys = ["sheet_column", *["client_column"] * (not request.client_column)]
    finding = Finding(
        f"The sheets {names(sheets)} have the same columns, as if each were a site's. Take the "
        f"suggested {' and '.join(f'`{key}`' for key in keys)} to read them all. To read only one, "
        "run `fedtab init` again with --sheet.",
        [Setting((key,), client, "a sheet for each site?", is_suggested=True) for key in keys],
        is_urgent=True,
    )
    return replace(request_all, client_column=client), [finding]


def unreadable(name: str, column: Profile, may_drop: bool, keys: tuple[str, ...] = ()) -> Finding:
    """Suggest how to keep the column, if there is a way. `keys` lead to its file's settings."""
    settings = replacing(name, odd_cells(column))
    for key, value in column.guess.items():
        settings.append(Setting((*keys, key), value, "a guess; check it", is_suggested=True))
    if not settings and may_drop:
        key = "categorical" if column.labels else "drop"
        settings = [Setting((key,), name, "cannot be read otherwise", True, True)]
    return Finding(column.problem or "", settings, is_urgent=True)


def _sheet_choice(guessed: File, best: File, keys: tuple[str, ...]) -> Iterator[Finding]:
    sheet = best.layout.get("sheet")
    if sheet != guessed.layout.get("sheet"):
        yield Finding(
            f"Of {best.path.name}, the sheet {quoted(guessed.layout['sheet'])} would be read, but "
            f"{quoted(best.layout['sheet'])} has the other sites' columns. Take the suggested "
            "`sheet`.",
            [Setting(keys, sheet, is_suggested=True)],
            is_urgent=True,
        )
    elif warnings := [warning for warning in best.warnings if "`sheet`" in warning]:
        note = "this sheet is read; name another to change that"
        yield Finding(warnings[0], [Setting(keys, sheet, note, is_suggested=True)])


def _require_columns(request: Request, files: Sequence[File], is_folder: bool) -> None:
    columns = {name: column for file in files[::-1] for name, column in file.columns.items()}
    columns = {name: columns[name] for file in files for name in file.columns}
    problem = "" if request.target else "Name the column to predict with --target."
    for name, flag in request.named.items():
        # In a folder, the files' names fill the client column.
        if name not in columns and not (is_folder and flag == "--client-column"):
            hint = suggest(name, columns, most=0).partition("Allowed")[0].strip()
            problem = f"{flag}: there is no column {quoted(name)}. {one_line(hint)}".strip()
    if not problem:
        return
    listed = [
        f"  {quoted(name)}: {column.kind}, such as {names(column.examples)}"
        for name, column in list(columns.items())[:MOST_LISTED]
    ]
    listed += [f"  and {names(list(columns)[MOST_LISTED:], 3)}"] * (len(columns) > MOST_LISTED)
    if all(file.layout.get("header") is False for file in files):
        last = list(columns)[-1]
        advice = (
            f'No header was found, so columns are named by position: --target "{last}". If the '
        )
        advice += "first row does name them, add --header."
    else:
        advice = (
            "If these are not its names, see --sheet, --separator, --skip-rows and --no-header."
        )
    raise FedtabError("\n".join([problem, f"{request.path} has the columns:", *listed, advice]))
