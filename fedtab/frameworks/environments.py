"""Each framework's virtual environment. The studies of one working folder share it."""

import sys
from functools import cache
from pathlib import Path

from fedtab.layout import WORKFLOW
from fedtab.stamp import fingerprint

FOLDER = Path("environments")


def requirements(name: str) -> list[tuple[Path, list[str]]]:
    """Its files of tested versions, in the order to install them, each with pip's options."""
    folder = WORKFLOW / "envs" / "frameworks"
    files = [(folder / f"{name}.txt", []), (folder / f"{name}-no-deps.txt", ["--no-deps"])]
    return [(path, options) for path, options in files if path.is_file()]


@cache
def environment(name: str) -> Path:
    """Named after those versions, so that other ones get a new environment."""
    texts = (path.read_text(encoding="utf-8") for path, _ in requirements(name))
    return FOLDER / f"{name}-{fingerprint(*texts)[:8]}"


def python_of(name: str) -> Path:
    return environment(name).absolute() / "bin" / "python"


def listing(name: str) -> Path:
    """What is installed there. It is written last."""
    return environment(name).with_suffix(".json")


def find_flaw(name: str, _: Path) -> str:
    return "" if python_of(name).exists() else f"{environment(name)} has no Python"


def commands(name: str) -> list[list[str]]:
    """Those that make it."""
    pip = [str(python_of(name)), "-m", "pip", "--disable-pip-version-check", "install"]
    return [
        [sys.executable, "-m", "venv", "--clear", str(environment(name).absolute())],
        *([*pip, *options, "--requirement", str(path)] for path, options in requirements(name)),
    ]
