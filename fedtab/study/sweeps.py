"""A `sweep`: one labelled model for each combination of some settings' values."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fedtab.errors import FedtabError
from fedtab.stamp import fingerprint
from fedtab.study.search_space import (
    TUNING_KEYS,
    per_dataset_entries,
    points_to_check,
    searched_settings,
)

LARGEST_SWEEP = 200
MOST_COMBINATIONS = 50_000  # in a whole study; each is checked before any job starts
LONGEST_NAME = 60


@dataclass(frozen=True)
class Sweep:
    of: str  # the model's name in the study
    values: dict[str, Any]  # this member's value of each swept setting


def check_sweep(sweep: Any, given: Mapping[str, Any], model_place: str, is_tunable: bool) -> None:
    """Refuse a faulty `sweep`. Unless `is_tunable`, tuning keys count as ordinary settings."""
    place = f"{model_place}.sweep"
    if not isinstance(sweep, Mapping) or not sweep:
        raise FedtabError(f"{place} should give a list for each setting, as {{mu: [0.01, 0.1]}}.")
    levels = {model_place: given}
    barred = ["type", "device", "sweep"]
    if is_tunable:
        varied = per_dataset_entries(given, model_place)
        levels |= {f"{model_place}.per_dataset.{name}": own for name, own in varied.items()}
        barred += TUNING_KEYS
    for key, values in sweep.items():
        if key in barred:
            raise FedtabError(
                f"{place}.{key} cannot be swept. Define a separate model for each value."
            )
        for where, level in levels.items():
            if key in level or (level is not given and key in searched_settings(level, where)):
                raise FedtabError(
                    f"{place}.{key} is also set outside the sweep, in "
                    f"{where}{'' if key in level else '.search'}. Remove one of them."
                )
        if not isinstance(values, list | tuple) or not values:
            raise FedtabError(f"{place}.{key}: {values!r:.80} should be a list of values.")
    if (size := math.prod(map(len, sweep.values()))) > LARGEST_SWEEP:
        raise FedtabError(f"{place} makes {size:,} models; the limit is {LARGEST_SWEEP}.")


def check_combinations(models: Mapping[str, Mapping[str, Any] | None]) -> None:
    """Refuse sweeps and searches that multiply, though each may be within its own limit."""
    counts = {
        name: (_count_members(given.get("sweep")), points_to_check(given))
        for name, given in models.items()
        if given
    }
    if (total := sum(map(math.prod, counts.values()))) > MOST_COMBINATIONS:
        name = max(counts, key=lambda name: math.prod(counts[name]))
        members, points = counts[name]
        raise FedtabError(
            f"models.{name}: its sweep makes {members:,} of this model, and its search has "
            f"{points:,} pairs of values to check for each. The study has {total:,} such "
            f"combinations; the limit is {MOST_COMBINATIONS:,}. Give a range in place of a long "
            "list of choices, or sweep fewer values."
        )


def _count_members(sweep: Any) -> int:
    """1 if the sweep is too large by itself, which `check_sweep` says more clearly."""
    lists = sweep.values() if isinstance(sweep, Mapping) else ()
    size = math.prod(len(values) for values in lists if isinstance(values, list | tuple))
    return size if size <= LARGEST_SWEEP else 1


def member_name(name: str, values: Mapping[str, Any]) -> str:
    parts = [re.sub(r"[^\w.+-]+", "_", shown(value)).strip("_.") for value in values.values()]
    full = "-".join([name, *(f"{k}-{p or 'none'}" for k, p in zip(values, parts, strict=True))])
    if len(full) <= LONGEST_NAME:
        return full
    return f"{full[: LONGEST_NAME - 9]}-{fingerprint(full)[:8]}"


def shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "none" if value is None else str(value)
