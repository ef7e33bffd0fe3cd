"""Each framework's virtual environment. The studies of one working folder share it."""

from functools import cache
from importlib import metadata
from pathlib import Path

from fedtab.layout import WORKFLOW
from fedtab.stamp import fingerprint

FOLDER = Path("environments")


def requirements(name: str) -> Path:
    """Its tested versions."""
    return WORKFLOW / "envs" / "frameworks" / f"{name}.txt"


@cache
def environment(name: str) -> Path:
    """Named after those versions, so that other ones get a new environment."""
    return FOLDER / f"{name}-{fingerprint(requirements(name).read_text(encoding='utf-8'))[:8]}"


def python_of(name: str) -> Path:
    return environment(name).absolute() / "bin" / "python"


def listing(name: str) -> Path:
    """Its `versions`, in a file that is written last."""
    return environment(name).with_suffix(".json")


def versions(name: str) -> dict[str, str]:
    places = [*map(str, environment(name).glob("lib/*/site-packages"))]
    return dict(sorted((own.name, own.version) for own in metadata.distributions(path=places)))


def find_flaw(name: str, _: Path) -> str:
    return "" if python_of(name).exists() else f"{environment(name)} has no Python"
