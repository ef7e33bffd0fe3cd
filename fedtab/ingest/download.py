"""Fetching a data set's file, from its URLs or from a mirror, checked against its SHA-256."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import pooch

from fedtab.errors import FedtabError
from fedtab.files import atomic, sha256

MIRROR = "FEDTAB_MIRROR"


def download(urls: Sequence[str], checksum: str, path: Path) -> None:
    """`path` ends in <folder>/<file>, as in the mirror. It appears only if the file is right."""
    with atomic(path) as scratch:
        if mirror := os.environ.get(MIRROR):
            _copy(Path(mirror, *path.parts[-2:]), urls[0], checksum, scratch)
        else:
            _fetch(urls, checksum, scratch, "/".join(path.parts[-2:]))


def _copy(source: Path, url: str, checksum: str, path: Path) -> None:
    if not source.is_file():
        raise FedtabError(f"{MIRROR} is set, but {source} is missing. Fetch it from {url}")
    shutil.copyfile(source, path)
    if (found := sha256(path)) != checksum:
        raise FedtabError(
            f"{source} has SHA-256 {found}, not {checksum}. Fetch it again from {url} or, to use "
            "it as it is, give it as the data set's `path`."
        )


def _fetch(urls: Sequence[str], checksum: str, path: Path, name: str) -> None:
    causes = []
    for url in urls:
        try:
            pooch.retrieve(url, f"sha256:{checksum}", fname=path.name, path=path.parent)
        except (OSError, ValueError) as error:  # a failed transfer, or a wrong checksum
            causes.append(f"{url}: {error}")
        else:
            return
    raise FedtabError(
        f"Could not download {name}. Without internet, set {MIRROR} to a folder that holds "
        f"{name}. Tried {'; '.join(causes)}"
    )
