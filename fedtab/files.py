"""Writing files whole or not at all, and reading the versioned ones back."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from fedtab.errors import DamagedError, FedtabError
from fedtab.shapes import MisfitError, fitted

T = TypeVar("T")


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
    except (ValueError, KeyError, TypeError, ArithmeticError, RecursionError) as error:
        raise damaged(path) from error
    if version > newest:
        raise FedtabError(
            f"{path} has format version {version}, but this fedtab reads up to {newest}. "
            "Upgrade fedtab to open it."
        )
    return content


def read_stored(path: Path, newest: int, kind: type[T]) -> T:
    """Read such a file as the dataclass or `TypedDict` that describes it."""
    try:
        return fitted(kind, read_versioned(path, newest))
    except MisfitError as misfit:
        raise damaged(path, f": {misfit}") from misfit


def damaged(path: Path, how: str = "") -> DamagedError:
    return DamagedError(f"{path} is damaged{how}. Delete it to have it made again.")


def require_recorded(path: Path, checksum: str | None, recorded_in: str) -> None:
    """Refuse a file that has another SHA-256. Earlier releases recorded none for some files."""
    if not path.is_file() or (checksum and sha256(path) != checksum):
        raise DamagedError(
            f"{path} is missing or differs from the file that belongs to {recorded_in}. "
            "Delete its folder to have it made again."
        )


def require_unchanged(path: Path, checksum: str) -> None:
    """Refuse a file that was edited since planning, which may be hours before its job starts."""
    if sha256(path) != checksum:
        raise FedtabError(f"{path} was edited while the study ran. Run the study again.")


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
