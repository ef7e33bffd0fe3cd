"""The data sets that a study can name: the catalogue, its changes to it, and its own tables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fedtab.errors import FedtabError, suggest
from fedtab.files import sha256
from fedtab.layout import CATALOGUE
from fedtab.registry import READERS
from fedtab.settings.datasets import DatasetSettings, RemoteFile
from fedtab.study.reading import checked, read_yaml

DOWNLOADS = "downloads"
READS_NO_FILE = ("synthetic", "scikit-learn")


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
    def own_files(self) -> list[Path]:
        # Path.expanduser raises for an unknown user, where this leaves a path that isn't found.
        paths = map(os.path.expanduser, self.settings.path)
        return [(self.base / path).absolute() for path in paths]

    @cached_property
    def own_checksums(self) -> list[str]:
        try:
            return [sha256(path) for path in self.own_files]
        except OSError as error:
            raise FedtabError(
                f"datasets.{self.name}.path: {error.filename} cannot be read: {error.strerror}. "
                "Give a file, relative to the study file's folder."
            ) from error

    def spec(self) -> dict[str, Any]:
        """What preprocessing needs. Files count by their content, not by where they lie."""
        spec = self.settings.model_dump(
            mode="json",
            exclude_defaults=True,
            exclude={"path", "files", "folder", "shape", "credit", "licence"},
        )
        files = [
            file.model_dump(mode="json", exclude_defaults=True, exclude={"name", "urls"})
            for file in self.settings.files
        ]
        if self.own_files:
            formats = [*files, *[{}] * len(self.own_files)]
            files = [{**f, "sha256": c} for f, c in zip(formats, self.own_checksums, strict=False)]
        return {**spec, "reader": self.settings.reader, "files": files}


def resolve_datasets(
    changes: Mapping[str, Mapping[str, Any] | None], base: Path
) -> dict[str, StudyDataset]:
    catalogue = read_yaml(CATALOGUE)
    datasets = {}
    for name in {**catalogue, **changes}:
        given = changes.get(name) or {}
        entry = dict(catalogue.get(name, {}))
        if not entry and not {"path", "files", "reader", "target"} & set(given):
            raise FedtabError(
                f"datasets.{name}: not in the catalogue. {suggest(name, catalogue)} "
                "A table of your own needs a `path`, a `target` and a `task`."
            )
        if {"path", "files", "options", "target", "task", "values"} & set(given):
            entry.pop("shape", None)
        settings = checked(DatasetSettings, {**entry, **given}, f"datasets.{name}")
        _check(settings, f"datasets.{name}")
        datasets[name] = StudyDataset(name, settings, given, base)
    return datasets


def _check(settings: DatasetSettings, place: str) -> None:
    reader = settings.reader
    if reader not in READERS:
        raise FedtabError(f"{place}.reader: '{reader}' is unknown. {suggest(reader, READERS)}")
    has_files = bool(settings.path or settings.files)
    if reader in READS_NO_FILE and has_files:
        raise FedtabError(f"{place}: this set has no file to replace. Give yours another name.")
    if reader not in READS_NO_FILE and not has_files:
        raise FedtabError(f"{place}.path is required.")
    for key in ("client_column", "group_column", "drop"):
        columns = settings.drop if key == "drop" else [getattr(settings, key)]
        if settings.target in columns:
            raise FedtabError(f"{place}.{key}: '{settings.target}' is the target. Name another.")
