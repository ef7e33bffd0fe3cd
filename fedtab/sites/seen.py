"""The checksums of the sites' files as last seen, which is all that planning needs of them."""

from collections.abc import Mapping
from pathlib import Path

from fedtab.files import read_versioned, write_json

FORMAT_VERSION = 1
FILE = "checksums.json"


def read_checksums(folder: Path) -> dict[str, str]:
    path = folder / FILE
    return read_versioned(path, FORMAT_VERSION)["sites"] if path.exists() else {}


def update_checksums(folder: Path, found: Mapping[str, str]) -> None:
    sites = read_checksums(folder) | dict(found)
    write_json(folder / FILE, {"format_version": FORMAT_VERSION, "sites": sites})
