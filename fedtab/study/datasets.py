"""The data sets that a study can name: the catalogue, its changes to it, and its own tables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from fedtab.errors import FedtabError, suggest
from fedtab.files import sha256
from fedtab.ingest.limits import MAX_FILES, check_limit
from fedtab.ingest.names import FORMATS, ORIGINALS, format_of, name_key, site_name
from fedtab.ingest.spec import PreprocessSpec
from fedtab.layout import CATALOGUE
from fedtab.registry import READERS
from fedtab.settings.datasets import DatasetSettings, RemoteFile
from fedtab.settings.decisions import DECISION_KEYS
from fedtab.sites.invitations import invited
from fedtab.sites.seen import read_checksums
from fedtab.study.reading import checked, read_yaml

DOWNLOADS = "downloads"
READS_NO_FILE = ("synthetic", "scikit-learn")
SITE_COLUMN = "site"
DESIGNS = ("time", "new-site")  # the splits whose test rows are no random sample


@dataclass(frozen=True)
class StudyDataset:
    name: str
    settings: DatasetSettings
    given: Mapping[str, Any]  # what the study itself says
    base: Path  # the folder that `path` is relative to

    @property
    def downloads(self) -> dict[str, RemoteFile]:
        """The files to fetch, by the place where each goes."""
        folder = f"{DOWNLOADS}/{self.settings.folder or self.name}"
        files = () if self.settings.path else self.settings.files
        return {f"{folder}/{file.name}": file for file in files}

    @property
    def federation(self) -> Path | None:
        """Its folder, if the rows are at real sites."""
        name = self.settings.federation
        return (self.base / os.path.expanduser(name)).absolute() if name else None  # noqa: PTH111

    @property
    def is_split_per_site(self) -> bool:
        """Parties with different columns have the same rows, so they split them as one site."""
        is_asked = self.settings.split == "per-site" or bool(self.settings.federation)
        return is_asked and not self.settings.id_column

    @property
    def has_separate_sites(self) -> bool:
        """Whether it is at real sites, or rehearses them with a file for each."""
        return _has_separate_sites(self.settings, self.base)

    @cached_property
    def own_files(self) -> list[Path]:
        paths = _paths(self.settings, self.base)
        files = [file for path in paths for file in (files_in(path) if path.is_dir() else [path])]
        check_limit(f"datasets.{self.name}.path", len(files), "files", MAX_FILES)
        return files

    @property
    def notices(self) -> list[str]:
        folders = filter(os.path.isdir, _paths(self.settings, self.base))
        return [notice for folder in folders for notice in folder_notices(folder)]

    @property
    def file_names(self) -> list[str]:
        """The names of the sites or parties that the files stand for."""
        if self.federation:
            return invited(self.federation)
        return list(map(site_name, self.own_files or map(Path, self.downloads)))

    @cached_property
    def own_checksums(self) -> list[str]:
        if self.federation:
            seen = read_checksums(self.federation)
            return [seen.get(name, "") for name in self.file_names]
        try:
            return [sha256(path) for path in self.own_files]
        except OSError as error:
            raise FedtabError(
                f"datasets.{self.name}.path: {error.filename} cannot be read: {error.strerror}. "
                "Give a file or folder, relative to the study file's folder."
            ) from error

    def asked(self) -> list[Any]:
        """All that the user decides: the study's keys, the files' content and the sites' names."""
        names = [file["name"] for file in self.spec()["files"] if "name" in file]
        given = {key: value for key, value in self.given.items() if key not in DECISION_KEYS}
        return [{**given, "path": None}, self.own_checksums, *names]

    def spec(self) -> PreprocessSpec:
        """The preprocess job's spec. Files enter by their checksums, not by their paths."""
        spec = self.settings.model_dump(
            mode="json",
            exclude_defaults=True,
            exclude={
                "path",
                "files",
                "folder",
                "sites",
                "shape",
                "credit",
                "licence",
                *DECISION_KEYS,
            },
        )
        spec = {key: value for key, value in spec.items() if key not in ("federation", "split")}
        if self.settings.split in DESIGNS:
            spec["design"] = self.settings.split
        if self.has_separate_sites:
            spec["split"] = "sites" if self.federation else "per-site"
        files = [
            file.model_dump(mode="json", exclude_defaults=True, exclude={"name", "urls"})
            for file in self.settings.files
        ]
        if self.own_checksums:
            formats = [*files, *[{}] * len(self.own_checksums)]
            files = [{**f, "sha256": c} for f, c in zip(formats, self.own_checksums, strict=False)]
        if self.settings.id_column or _has_site_files(self.settings, self.base):
            files = [{**file, **own} for file, own in zip(files, self._named_files(), strict=True)]
        return cast(PreprocessSpec, {**spec, "reader": self.settings.reader, "files": files})

    def _named_files(self) -> list[dict[str, Any]]:
        """Each file's name and its own settings. A site's name also fills the client column."""
        settings, names, place = self.settings, self.file_names, f"datasets.{self.name}"
        keys = list(map(name_key, names))
        if twice := [name for name in names if keys.count(name_key(name)) > 1]:
            raise FedtabError(f"{place}.path: two files have the name '{twice[0]}'. Remove one.")
        if settings.id_column and len(names) < 2:
            raise FedtabError(f"{place}.id_column joins two files or more, but `path` gives one.")
        files: list[dict[str, Any]] = [{"name": name} for name in names]
        for site, own in settings.sites.items():
            if name_key(site) not in keys:
                raise FedtabError(
                    f"{place}.sites: no file is named '{site}'. {suggest(site, names)}"
                )
            files[keys.index(name_key(site))] |= own.model_dump(mode="json", exclude_defaults=True)
        if settings.id_column:
            return files
        return [{**file, "add": {settings.client_column: file["name"]}} for file in files]


def files_in(folder: Path) -> list[Path]:
    """The tables that are read of a folder."""
    files = _tables_in(folder)
    return [path for path in files if format_of(path) not in ORIGINALS] or files


def folder_notices(folder: Path) -> list[str]:
    """Name the tables that are not read, unless their export is."""
    read = set(map(site_name, files_in(folder)))
    others = [path.name for path in _tables_in(folder) if site_name(path) not in read]
    return [
        f"Left out {', '.join(others)} in {folder}: files of Stata, SPSS, SAS and ARFF are read "
        "only if a folder has no other table. To read them too, list all files under `path` and "
        "give each an entry under `sites`, which may be empty: {}."
    ] * bool(others)


def _tables_in(folder: Path) -> list[Path]:
    """Without hidden files, Excel's lock files and a README."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.is_file() and format_of(path))
    except OSError as error:
        raise FedtabError(f"{folder} cannot be read: {error.strerror}.") from error
    files = [p for p in paths if not p.name.lower().startswith((".", "~$", "readme"))]
    if not files:
        raise FedtabError(f"{folder} holds no file that ends in {', '.join(FORMATS)}.")
    return files


def _paths(settings: DatasetSettings, base: Path) -> list[Path]:
    # Path.expanduser raises for an unknown user, where this leaves a path that isn't found.
    return [(base / path).absolute() for path in map(os.path.expanduser, settings.path)]


def _has_site_files(settings: DatasetSettings, base: Path) -> bool:
    is_folder = any(map(os.path.isdir, _paths(settings, base)))  # unlike Path's, it never raises
    return not settings.id_column and (is_folder or bool(settings.sites or settings.federation))


def _has_separate_sites(settings: DatasetSettings, base: Path) -> bool:
    if settings.federation or (settings.id_column and settings.split == "per-site"):
        return True
    return settings.split in ("per-site", *DESIGNS) and _has_site_files(settings, base)


def resolve_datasets(
    changes: Mapping[str, Mapping[str, Any] | None], base: Path
) -> dict[str, StudyDataset]:
    catalogue = read_yaml(CATALOGUE)
    datasets = {}
    for name in {**catalogue, **changes}:
        given = changes.get(name) or {}
        entry = dict(catalogue.get(name, {}))
        if not entry and not {"path", "files", "federation", "reader", "target"} & set(given):
            raise FedtabError(
                f"datasets.{name}: not in the catalogue. {suggest(name, catalogue)} "
                "A table of your own needs a `path`, a `target` and a `task`."
            )
        if {"path", "files", "federation", "options", "target", "task", "values"} & set(given):
            entry.pop("shape", None)
        settings = checked(DatasetSettings, {**entry, **given}, f"datasets.{name}")
        if not settings.client_column and _has_site_files(settings, base):
            settings = settings.model_copy(update={"client_column": SITE_COLUMN})
        _check(settings, f"datasets.{name}", _has_separate_sites(settings, base))
        _check_roles(settings, f"datasets.{name}")
        datasets[name] = StudyDataset(name, settings, given, base)
    return datasets


def _check(settings: DatasetSettings, place: str, has_separate_sites: bool) -> None:
    reader = settings.reader
    if reader not in READERS:
        raise FedtabError(f"{place}.reader: '{reader}' is unknown. {suggest(reader, READERS)}")
    has_files = bool(settings.path or settings.files or settings.federation)
    if settings.federation and (settings.path or settings.files or reader != "table"):
        raise FedtabError(f"{place}: give either `path` or `federation`, under a name of your own.")
    if settings.federation and settings.split == "random":
        raise FedtabError(
            f"{place}.split: real sites split their own rows. Allowed: per-site, time, new-site."
        )
    if settings.rows and (has_separate_sites or settings.split == "per-site"):
        raise FedtabError(f"{place}.rows: sites that split their own rows use them all. Remove it.")
    if reader in READS_NO_FILE and has_files:
        raise FedtabError(
            f"{place}: this built-in data set reads no file, so it takes no `path` or `files`. "
            "Give your own data set another name."
        )
    if reader not in READS_NO_FILE and not has_files:
        raise FedtabError(f"{place}.path is required.")
    if reader != "table" and (settings.sites or settings.id_column):
        raise FedtabError(f"{place}: `sites` and `id_column` are for tables in files.")
    for key in DECISION_KEYS:
        if getattr(settings, key) and settings.task == "regression":
            raise FedtabError(f"{place}.{key} needs two classes, but the task is regression.")
    if settings.positive is not None and settings.task == "regression":
        raise FedtabError(f"{place}.positive names a class, but the task is regression.")
    if settings.split == "time" and not settings.time_column:
        raise FedtabError(f"{place}: `split: time` needs a `time_column`, of dates or years.")
    if settings.time_column and settings.split != "time":
        raise FedtabError(f"{place}.time_column serves only `split: time`. Set that, or remove it.")
    if settings.split == "new-site" and settings.id_column and settings.federation:
        raise FedtabError(f"{place}.split: parties share their rows, so there is no new site.")
    if settings.split == "new-site" and not settings.client_column:
        raise FedtabError(
            f"{place}: `split: new-site` needs a `client_column`, or a file per site."
        )


def _check_roles(settings: DatasetSettings, place: str) -> None:
    """One column may name the site, the group and the row. Any other role needs its own."""
    taken = {settings.target: "target"}
    identifiers = "client_column", "group_column", "id_column"
    for key in ("weight_column", "time_column", *identifiers, "subgroups", "drop"):
        given = getattr(settings, key)
        for column in [given] if isinstance(given, str) else given or ():
            role = taken.setdefault(column, key)
            is_shared = {role, key} <= {*identifiers} or {role, key} == {"time_column", "subgroups"}
            if role == "target" or not (role == key or is_shared or key == "drop"):
                raise FedtabError(f"{place}.{key}: '{column}' is the {role}. Name another.")
