"""A researcher's network or loss, named as `file.py:Name`, and which such code may run.

Planning *pins* the name, as `file.py:Name@digest`, and puts a copy of the file among the account's
trusted code. Jobs, sites and stored models run only such a copy, found by its digest. So a result
never comes from another version of the file, and no name in a stored model or in a message can
make fedtab run code that the account's user has not asked for.
"""

import ast
import inspect
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from fedtab.errors import FedtabError, suggest
from fedtab.files import atomic
from fedtab.settings.base import ConflictError
from fedtab.settings.nets import CODE_REFERENCE, MlpSettings, NetSettings, added
from fedtab.settings.own_algorithm import describe_fault
from fedtab.stamp import fingerprint, outline

COPY = "network.py"  # in the folder of a stored model
KEYS = ("network", "loss")


class Reference(NamedTuple):
    """key: the setting that holds it. digest: None unless it is pinned."""

    key: str
    file: str
    name: str
    digest: str | None

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report an error from the user's code as one line, with its place in their file."""
        try:
            yield
        except (FedtabError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            fault = describe_fault(Path(self.file), error)
            raise ConflictError(f"{self.key}: {fault}") from error

    def load(self) -> Any:
        """Run the trusted copy of the file, and return the class or function."""
        with self.blamed():
            module = _run(Path(self.file), self.source())
        found = vars(module)
        if not callable(found.get(self.name)):
            own = [k for k, v in found.items() if getattr(v, "__module__", "") == module.__name__]
            raise ConflictError(
                f"{self.key}: {self.file} has no class or function '{self.name}'. "
                f"{suggest(self.name, own)}"
            )
        return found[self.name]

    def source(self) -> bytes:
        if not self.digest or not _trusted_copy(self.digest).is_file():
            raise FedtabError(
                f"This model runs the code of {self.file:.80}, in a version that no study of this "
                f"account has used. A stored model has a copy in its folder. Read it, and if you "
                f"trust it, run: fedtab trust FOLDER/{COPY}"
            )
        return _trusted_copy(self.digest).read_bytes()


def reference_in(values: Mapping[str, Any], key: str) -> Reference | None:
    value = values.get(key)
    found = re.fullmatch(CODE_REFERENCE, value) if isinstance(value, str) else None
    return Reference(key, *found.groups()) if found else None


def pinned_in(values: Mapping[str, Any]) -> dict[str, Reference]:
    """Those among a spec's settings. A user's algorithm may use these keys for other values."""
    found = (reference_in(values, key) for key in KEYS)
    return {each.key: each for each in found if each and each.digest}


def reference_of(settings: NetSettings, key: str) -> Reference | None:
    if key == "network" and not isinstance(settings, MlpSettings):
        return None
    return reference_in({key: added(settings, key)}, key)


def unpinned(value: Any) -> Any:
    """A setting's value as the study wrote it."""
    found = reference_in({"": value}, "")
    return f"{found.file}:{found.name}" if found else value


def pin(settings: NetSettings, base: Path) -> dict[str, str]:
    """Trust, run and check the files that the settings name, relative to `base`."""
    pinned = {}
    for given in filter(None, (reference_of(settings, key) for key in KEYS)):
        try:
            digest = trust(base / os.path.expanduser(given.file))  # noqa: PTH111 (Path raises)
        except FedtabError as error:
            raise ConflictError(f"{given.key}: {error}") from error
        own = given._replace(digest=digest).load()
        if given.key == "network":
            _check_network(given, own, added(settings, "network_arguments") or {})
        pinned[given.key] = f"{given.file}:{given.name}@{digest}"
    return pinned


def trust(path: Path) -> str:
    """Let this version of a file run from now on. Return its digest."""
    source, digest = read_code(path)
    copy = _trusted_copy(digest)
    try:
        if not copy.is_file() or copy.read_bytes() != source:
            with atomic(copy) as scratch:
                scratch.write_bytes(source)
    except OSError as error:
        raise FedtabError(
            f"A copy of {path} cannot be kept in {copy.parent}: {error.strerror}. Set "
            "XDG_DATA_HOME to a folder that you can write to."
        ) from error
    return digest


def read_code(path: Path) -> tuple[bytes, str]:
    """A file and its digest, in which comments, docstrings and layout don't count."""
    try:
        source = path.read_bytes()
        return source, fingerprint(outline(ast.parse(source, str(path))))
    except OSError as error:
        raise FedtabError(f"{path} cannot be read: {error.strerror}.") from error
    except (SyntaxError, ValueError, RecursionError) as error:
        raise FedtabError(describe_fault(path, error)) from error


def _trusted_copy(digest: str) -> Path:
    home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(home, "fedtab", "code", f"{digest}.py")


def _check_network(reference: Reference, kind: Any, arguments: Mapping[str, Any]) -> None:
    try:
        inspect.signature(kind).bind(1, 1, **arguments)
    except TypeError as error:
        named = "".join(f", {name}=..." for name in arguments)
        raise ConflictError(
            f"network: {reference.name} is called as {reference.name}(inputs, outputs{named}), "
            f"which fails: {error}. Further arguments come from `network_arguments`."
        ) from error


@cache
def _run(path: Path, source: bytes) -> ModuleType:
    module = ModuleType(f"fedtab_own_{fingerprint(str(path), repr(source))}")
    sys.modules[module.__name__] = module  # dataclasses look it up there
    exec(compile(source, path, "exec"), vars(module))
    return module
