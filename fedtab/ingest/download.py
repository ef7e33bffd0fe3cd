"""Fetching a data set's file, from its URLs or from a mirror, checked against its SHA-256."""

import errno
import os
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import pooch
from tqdm import tqdm

from fedtab.errors import FedtabError
from fedtab.files import atomic, sha256

MIRROR = "FEDTAB_MIRROR"
PAUSES = (2, 8, 20)  # seconds before each further pass through the URLs
TRY_LATER = (408, 425, 429)  # the HTTP errors below 500 that may pass


def download(
    urls: Sequence[str], checksum: str, path: Path, terminal: TextIO | None = None
) -> None:
    """`path` ends in <folder>/<file>, as in the mirror. It appears only if the file is right.

    Progress and retries are shown on `terminal`, which is the standard error stream by default.
    """
    with atomic(path) as scratch:
        if mirror := os.environ.get(MIRROR):
            _copy(Path(mirror, *path.parts[-2:]), urls[0], checksum, scratch)
        else:
            _fetch(urls, checksum, scratch, "/".join(path.parts[-2:]), terminal or sys.stderr)


def _copy(source: Path, url: str, checksum: str, path: Path) -> None:
    if not source.is_file():
        raise FedtabError(f"{MIRROR} is set, but {source} is missing. Fetch it from {url}")
    shutil.copyfile(source, path)
    if (found := sha256(path)) != checksum:
        raise FedtabError(
            f"{source} has SHA-256 {found}, not {checksum}. Fetch it again from {url} or, to use "
            "it as it is, give it as the data set's `path`."
        )


def _fetch(urls: Sequence[str], checksum: str, path: Path, name: str, terminal: TextIO) -> None:
    errors: dict[str, Exception] = {}
    for pause in (*PAUSES, None):
        for url in urls:
            try:
                return _transfer(url, checksum, path, name, terminal)
            except (OSError, ValueError) as error:  # a failed transfer, or a wrong checksum
                if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise
                errors[url] = error
        urls = [url for url in urls if _may_pass(errors[url])]
        if not urls or pause is None:
            break
        print(f"Downloading {name} failed. Trying again in {pause} s.", file=terminal, flush=True)
        time.sleep(pause)
    raise FedtabError(
        f"Could not download {name}. Without internet, set {MIRROR} to a folder that holds "
        f"{name}. Tried {'; '.join(f'{url}: {error}' for url, error in errors.items())}"
    )


def _transfer(url: str, checksum: str, path: Path, name: str, terminal: TextIO) -> None:
    # A file keeps every state of the bar, so it gets few. Pooch sets the total, but takes a bar
    # without one for no bar.
    seconds = 0.2 if terminal.isatty() else 30
    with tqdm(
        desc=name,
        total=1,
        unit="B",
        unit_scale=True,
        file=terminal,
        mininterval=seconds,
        maxinterval=60,
        # Pooch resets the bar at its end, which would show an absurd speed.
        bar_format="{l_bar}{bar}| {n_fmt}B [{remaining} left]",
    ) as bar:
        pooch.retrieve(url, f"sha256:{checksum}", path.name, path.parent, progressbar=bar)


def _may_pass(error: Exception) -> bool:
    """All but a server's clear refusal may. A wrong checksum can be a transfer that was cut off."""
    response = getattr(error, "response", None)
    return response is None or response.status_code >= 500 or response.status_code in TRY_LATER
