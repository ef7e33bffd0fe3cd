"""Writing files whole or not at all, and reading the versioned ones back."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedtab.errors import FedtabError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A fixed name lets the next attempt overwrite what a killed one left behind.
    scratch = path.with_name(f".partial.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Read a JSON file of ours whose `format_version` is at most `newest`."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        version = int(content["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise FedtabError(f"{path} is damaged. Delete it to have it made again.") from error
    if version > newest:
        raise FedtabError(
            f"{path} has format version {version}, but this fedtab reads up to {newest}. "
            "Upgrade fedtab to open it."
        )
    return content


def require_unchanged(path: Path, checksum: str) -> None:
    """Refuse a file that was edited since planning, which may be hours before its job starts."""
    if sha256(path) != checksum:
        raise FedtabError(f"{path} was edited while the study ran. Run the study again.")


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
