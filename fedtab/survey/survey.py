"""From a file or folder to a data set's settings, its typed table, and what to tell its user."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fedtab.data.schema import Task
from fedtab.data.table import Table
from fedtab.errors import FedtabError
from fedtab.ingest.header import UNNAMED
from fedtab.ingest.names import name_key, site_name
from fedtab.ingest.preprocess import prepare
from fedtab.layout import CATALOGUE
from fedtab.study.datasets import SITE_COLUMN, files_in, resolve_datasets
from fedtab.study.reading import read_yaml
from fedtab.survey.centuries import century_findings
from fedtab.survey.checks import check
from fedtab.survey.differences import align, disagreements, usual_site
from fedtab.survey.findings import Finding, Setting, content
from fedtab.survey.gaps import gap_findings
from fedtab.survey.identifiers import identifiers
from fedtab.survey.labels import are_one_label, positive_class
from fedtab.survey.profiles import File, Profile, profile_file
from fedtab.survey.reading import Request, read_files, unreadable, with_sheets_as_sites

MOST_NUMBERED_CLASSES = 10


@dataclass(frozen=True)
class Survey:
    """All that `init` has found out about a table.

    files: with their column names aligned.
    given: the settings that do not come from a finding.
    table: as the job will read it once the urgent suggestions are accepted. None if it would be
        refused even then.
    """

    name: str
    files: list[File]
    given: list[Setting]
    findings: list[Finding]
    table: Table | None = None

    @property
    def settings(self) -> list[Setting]:
        """All settings. Where two have the same key, an active one wins over a suggestion."""
        found = [*self.given, *(each for finding in self.findings for each in finding.settings)]
        places: dict[object, Setting] = {}
        for each in sorted(found, key=lambda each: each.is_suggested):
            places.setdefault((each.keys, each.is_item and each.value), each)
        return list(places.values())

    @property
    def entry(self) -> dict[str, Any]:
        """The data set with the urgent suggestions taken."""
        urgent = [each for found in self.findings if found.is_urgent for each in found.settings]
        return content(s for s in self.settings if not s.is_suggested or s in urgent)

    @property
    def urgent(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_urgent]

    @property
    def classes(self) -> dict[str, int]:
        """Rows by class as the files' profiles have them, with the urgent suggestions taken."""
        entry, counts = self.entry, dict[str, int]()
        target = entry["target"]
        for file in (file for file in self.files if target in file.columns):
            meant = entry.get("sites", {}).get(file.site, {}).get("values", {}).get(target, {})
            for written, rows in file.columns[target].labels.items():
                label = meant.get(written, written)
                label = next((c for c in counts if are_one_label(label, c)), label)
                counts[label] = counts.get(label, 0) + rows
        return counts


def survey_table(request: Request) -> Survey:
    request, sheets = with_sheets_as_sites(request)
    written, findings = read_files(request)
    files, naming = align(written, request.target)
    roles = (request.target, request.client_column)
    others = {n: list(at.values()) for n, at in _by_column(files).items() if n not in roles}
    ids = list(identifiers(others, files, request.drop))
    unused = [*request.drop, *(s.value for f in ids for s in f.settings if not s.is_suggested)]
    used = {n: list(at.values()) for n, at in _by_column(files).items() if n not in unused}
    has_classes = _task(request, files)[0] == "classification"
    gaps = list(gap_findings(used, request.target, has_classes))
    files = [_with_gaps(*pair, request, gaps) for pair in zip(written, files, strict=True)]
    columns = _by_column(files)
    task, why = _task(request, files)
    suggested = [setting.keys for finding in sheets for setting in finding.settings]
    given = [setting for setting in _given(request, columns) if setting.keys not in suggested]
    given += [Setting(("task",), task, why), *_header_settings(request, files)]
    kept = {name: columns[name] for name in used if name != request.client_column}
    findings += [*sheets, *naming, *ids, *gaps, *_column_findings(request, kept, task)]
    if isinstance(given[0].value, list):  # `sites` would make the files the sites again
        findings = [
            replace(found, settings=[s for s in found.settings if s.keys[0] != "sites"])
            for found in findings
        ]
    survey = _with_table(Survey(study_name(request.path), files, given, findings))
    if task == "regression":
        return survey
    classes = _target(request, files).labels
    if table := survey.table:
        counts = np.bincount(table.rows.target).tolist()
        classes = dict(zip(table.schema.classes, counts, strict=True))
    if len(classes) != 2:
        return survey
    positive, why = positive_class(classes)
    note = f"chosen {why}; PR-AUC and calibration refer to it"
    return replace(survey, given=[*given, Setting(("positive",), positive, note)])


def study_name(path: Path) -> str:
    """A name that is safe in a path. It avoids catalogue names, whose settings it would get."""
    stem = path.resolve().name if path.is_dir() else site_name(path)
    name = re.sub(r"[^\w+-]+", "-", stem).strip("-_+")[:40] or "table"
    return f"own-{name}" if name in read_yaml(CATALOGUE) else name


def _by_column(files: list[File]) -> dict[str, dict[str, Profile]]:
    columns: dict[str, dict[str, Profile]] = {}
    for file in files:
        for name, column in file.columns.items():
            columns.setdefault(name, {})[file.site] = column
    return columns


def _with_gaps(written: File, aligned: File, request: Request, gaps: list[Finding]) -> File:
    """Profile a file again with the suggested gaps, so that their marks mislead no other guess."""
    values = content(setting for finding in gaps for setting in finding.settings).get("values", {})
    names = dict(zip(written.columns, aligned.columns, strict=True))
    if not (own := {old: values[new] for old, new in names.items() if new in values}):
        return aligned
    sheet = {"sheet": written.layout["sheet"]} if "sheet" in written.layout else {}
    reading = {**request.reading, **sheet, "values": own}
    columns = profile_file(written.path, reading, request.named).columns
    changed = {names[name]: columns[name] for name in own if name in columns}
    return replace(aligned, columns=aligned.columns | changed)


def _target(request: Request, files: list[File]) -> Profile:
    targets = _by_column(files)[request.target]
    return targets[usual_site(targets)]


def _task(request: Request, files: list[File]) -> tuple[Task, str]:
    return (request.task, "") if request.task else guess_task(_target(request, files))


def guess_task(target: Profile) -> tuple[Task, str]:
    """The task to write into the study, and a note if the guess is uncertain."""
    is_graded = target.is_whole or target.problem
    if target.kind in ("category", "yes/no") or target.distinct <= 2:
        return "classification", ""
    if is_graded and target.distinct <= MOST_NUMBERED_CLASSES:
        return "classification", "a guess: if these few numbers are amounts, use regression"
    is_doubtful = is_graded and target.labels
    return "regression", "a guess: if these numbers are codes, use classification" * bool(
        is_doubtful
    )


def _given(request: Request, columns: dict[str, dict[str, Profile]]) -> Iterator[Setting]:
    path, client = request.path, request.client_column
    own_sites = [name for name, at in columns.items() if any(c.distinct > 1 for c in at.values())]
    if path.is_dir() and client in own_sites:
        yield Setting(("path",), [_written(file) for file in files_in(path)])
    else:
        yield Setting(("path",), _written(path), "relative to this file")
    if path.is_dir() and not client:
        client = SITE_COLUMN
        while name_key(client) in map(name_key, [*own_sites, request.target, *request.drop]):
            client = f"file {client}"
    yield from (Setting((key,), value) for key, value in request.reading.items())
    yield Setting(("target",), request.target)
    if client:
        note = "filled with the files' names" * (path.is_dir() and client not in own_sites)
        yield Setting(("client_column",), client, note)
    yield from (Setting(("drop",), name, is_item=True) for name in request.drop)


def _header_settings(request: Request, files: list[File]) -> list[Setting]:
    """State the header explicitly, as naming a column by position would imply there is none."""
    layout = files[0].layout
    has_unnamed = any(re.fullmatch(UNNAMED.format(r"\d+"), name) for name in files[0].columns)
    if request.path.is_dir() or not (layout.get("header") and has_unnamed):
        return []
    return [Setting((key,), layout[key]) for key in ("skip_rows", "header")]


def _written(path: Path) -> str:
    return f"./{path}" if str(path).startswith("~") else str(path)


def _column_findings(
    request: Request, columns: dict[str, dict[str, Profile]], task: Task
) -> list[Finding]:
    findings: list[Finding] = []
    for name, sites in columns.items():
        findings += century_findings(name, sites.values())
        is_target = name == request.target
        is_class = is_target and task == "classification"
        if broken := {} if is_class else {site: own for site, own in sites.items() if own.problem}:
            for site, own in broken.items():
                keys = ("sites", site) if request.path.is_dir() else ()
                findings.append(unreadable(name, own, not is_target, keys))
            continue
        for found in disagreements(name, sites, is_class):
            kept = [s for s in found.settings if not (is_target and s.keys == ("drop",))]
            findings.append(replace(found, settings=kept))
    return findings


def _with_table(survey: Survey) -> Survey:
    """Read the data set as the job will. Errors are raised unless an urgent finding exists."""
    said = {finding.text for finding in survey.findings}
    try:
        dataset = resolve_datasets({survey.name: survey.entry}, Path())[survey.name]
        table, origin = prepare(dataset.spec(), dataset.own_files)
    except FedtabError as error:
        if not survey.urgent:
            raise
        refusal = [] if str(error) in said else [Finding(str(error), is_urgent=True)]
        return replace(survey, findings=[*survey.findings, *refusal])
    warnings = [Finding(text) for text in origin["warnings"] if text not in said]
    return replace(survey, table=table, findings=[*survey.findings, *warnings, *check(table)])
