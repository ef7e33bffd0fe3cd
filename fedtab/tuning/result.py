"""What a search is asked, and what it hands to the runs that use it."""

from pathlib import Path
from typing import Any, TypedDict

from fedtab.federation.learner import Details
from fedtab.files import read_stored, write_json
from fedtab.runs.grid import RunSpec
from fedtab.settings.base import spec_values
from fedtab.settings.models import model_settings

FORMAT_VERSION = 1
RESULT = "search.json"
PARTITION, CLIENTS = "iid", 10  # where a search runs by default, for all partitions and counts


class SearchSpec(RunSpec):
    """settings: those that are fixed. space: see `fedtab.tuning.proposals`."""

    space: dict[str, Any]
    trials: int


class Result(TypedDict):
    values: dict[str, Any]
    tuning: dict[str, Any] | None
    warning: str


def write_result(
    folder: Path, values: dict[str, Any], tuning: dict[str, Any] | None, warning: str = ""
) -> None:
    """`values` are the settings to train with. `tuning` is None if nothing could be compared."""
    content = {"values": values, "tuning": tuning, "warning": warning}
    write_json(folder / RESULT, {"format_version": FORMAT_VERSION, **content})


def read_result(path: Path) -> Result:
    return read_stored(path, FORMAT_VERSION, Result)


def apply_result(
    spec: RunSpec, path: Path, algorithm_file: Path | None = None
) -> tuple[RunSpec, Details]:
    """Return the run's spec with the chosen settings, and the details for its record."""
    result = read_result(path)
    settings = model_settings(spec["type"], spec["settings"] | result["values"], algorithm_file)
    details: Details = {"tuning": result["tuning"]} if result["tuning"] else {}
    if result["warning"]:
        details["warnings"] = [result["warning"]]
    return {**spec, "settings": spec_values(settings)}, details
