"""Loading a researcher's algorithm, named as `file.py:Class`. This runs their file."""

import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Collection
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from fedtab.errors import suggest
from fedtab.settings.algorithms import AlgorithmSettings
from fedtab.settings.base import ConflictError
from fedtab.stamp import fingerprint

PUBLIC_MODULE = "fedtab.algorithm"  # imports torch, so only a study with such a file loads it

_PLAIN = (int, float, str, tuple, FunctionType)  # class attributes that only an assignment changes


def split_reference(reference: str) -> tuple[str, str]:
    """Return the file and the class."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise ConflictError(
            f"algorithm: '{reference}' should name a file and a class, as my_method.py:MyMethod."
        )
    return file, name


def load_algorithm(path: Path, name: str, taken: Collection[str]) -> Any:
    """Return the class `name` of a file, whose settings may not use the names in `taken`."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise ConflictError(f"algorithm: {path} cannot be read: {error.strerror}.") from error
    public = importlib.import_module(PUBLIC_MODULE)
    module = _run(path, source)
    classes = dict(inspect.getmembers(module, inspect.isclass))
    if name not in classes:
        own = [key for key, kind in classes.items() if kind.__module__ == module.__name__]
        raise ConflictError(f"algorithm: {path} has no class '{name}'. {suggest(name, own)}")
    kind: Any = classes[name]
    if not issubclass(kind, public.Algorithm | public.FedAvg):
        raise ConflictError(
            f"algorithm: {name} should be a subclass of {PUBLIC_MODULE}.Algorithm, or of "
            f"{PUBLIC_MODULE}.FedAvg."
        )
    if issubclass(kind, public.Algorithm) and kind.sends not in ("sums", "updates"):
        raise ConflictError(
            f"algorithm: {name}.sends is {kind.sends!r}, but should be 'sums' or 'updates'."
        )
    logs = kind.client_logs if issubclass(kind, public.Algorithm) else ()
    if not isinstance(logs, tuple | list) or not all(isinstance(key, str) for key in logs):
        raise ConflictError(
            f"algorithm: {name}.client_logs is {logs!r}, but should be a tuple of names, such as "
            "('drift',)."
        )
    if not (inspect.isclass(kind.Settings) and issubclass(kind.Settings, AlgorithmSettings)):
        raise ConflictError(
            f"algorithm: {name}.Settings should be a subclass of {PUBLIC_MODULE}.AlgorithmSettings."
        )
    if clashes := [field for field in kind.Settings.model_fields if field in taken]:
        raise ConflictError(
            f"algorithm: {name}.Settings defines '{clashes[0]}', a name that fedtab uses. "
            "Choose another."
        )
    try:
        kind.Settings.model_rebuild()  # pydantic would leave a bad annotation until the first use
    except Exception as error:
        raise ConflictError(f"algorithm: {describe_fault(path, error)}") from error
    return kind


def mixed_halves(kind: type) -> str | None:
    """How a subclass of `FedAvg` ties its client half to its server half, if it does."""
    sources = {
        name: inspect.getsource(method)
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if not method.__module__.startswith("fedtab.")
    }
    if "run_round" in sources:
        return "`run_round` is both client and server"

    def attributes(*hooks: str) -> set[str]:
        """Those that the hooks use, directly or through the class's other methods."""
        found, waiting = set[str](), list(hooks)
        while waiting:
            used = set(re.findall(r"\bself\.(\w+)", sources.get(waiting.pop(), ""))) - found
            found |= used
            waiting += used
        return found

    clients, server = attributes("train_locally", "weigh"), attributes("update")
    assigned = set(
        re.findall(r"\bself\.(\w+)[^=\n(]*(?<![<>!=])=(?!=)", "\n".join(sources.values()))
    )
    constant = {"settings", "weight_count", "trainer", *sources}
    constant |= {name for name in dir(kind) if isinstance(getattr(kind, name), _PLAIN)} - assigned
    if shared := sorted((clients & server) - constant):
        return f"`train_locally` and `update` share `self.{shared[0]}`"
    if "log" in clients:
        return "`train_locally` writes to the server's `self.log`"
    if "channel" in clients | server:
        return "`self.channel` only counts bytes"
    return None


@cache
def _run(path: Path, source: bytes) -> ModuleType:
    # Not through importlib, whose bytecode cache can miss an edit made within the same second.
    module = ModuleType(f"fedtab_own_{fingerprint(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pydantic look it up there
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise ConflictError(f"algorithm: {describe_fault(path, error)}") from error
    return module


def describe_fault(path: Path, error: BaseException) -> str:
    """One line on an error that came from a user's file."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    place = f"{path}, line {line}" if line else path
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    first_line = message.partition("\n")[0]
    return f"{place}: {type(error).__name__}: {first_line}"
