"""A model's keys for tuning, checked before any job starts.

`search` gives the search space, `trials` and `tune_on` say how much is searched and where, and
`per_dataset` changes settings or the search space for single data sets.
"""

import math
import random
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Literal

from pydantic import Field
from pydantic_core import to_jsonable_python

from fedtab.errors import FedtabError
from fedtab.settings.base import Integer, ModelSettings, Number, Settings
from fedtab.study.reading import checked
from fedtab.study.step import canonical

SEARCH_KEYS = ("search", "trials", "tune_on")
TUNING_KEYS = (*SEARCH_KEYS, "per_dataset")
# These change the privacy guarantee or the model itself, so a validation loss cannot choose them.
PROTECTION = ("epsilon", "delta", "secure_aggregation", "encryption", "key_bits")
NOT_SEARCHED = ("type", "algorithm", "device", "sweep", *TUNING_KEYS)
MOST_CHOICES = 50
INNER_POINTS = 5

Values = dict[str, Any]
# A model keeps its label, its colour and its kind of score in every row of a table.
_SAME_EVERYWHERE = ("type", "label", "algorithm", "device", "sweep", "per_dataset")


class _Budget(Settings):
    trials: Integer = Field(20, ge=1, le=1000)
    tune_on: Literal["iid", "each"] | None = None


class _Range(Settings):
    low: Number
    high: Number
    log: bool = False


@dataclass(frozen=True)
class Search:
    """A checked hyperparameter search.

    space: for each setting, a list of choices or {low, high, log}, whose ends have its type.
    fixed: the settings that all trials share, without defaults that follow a searched one.
    on_each: search each partition and client count anew.
    """

    space: Values
    fixed: Values
    trials: int
    on_each: bool

    @property
    def most_trials(self) -> int:
        return int(min(self.trials, math.prod(map(_size, self.space.values()))))

    def spread(self, count: int) -> list[Values]:
        """Points that cover each setting evenly, the same at every call."""
        shuffler, columns = random.Random(0), []
        for entry in self.space.values():
            places = shuffler.sample(range(count), count)
            columns.append([_at(entry, (place + 0.5) / count) for place in places])
        return [dict(zip(self.space, row, strict=True)) for row in zip(*columns, strict=True)]


def resolve_search(
    given: Values,
    settings_at: Callable[[Values], ModelSettings],
    general: Collection[str],
    place: str,
) -> Search | None:
    """Check a model's search. Return None if it has none.

    settings_at: checks some values together with the model's other settings, and returns them all.
    general: the settings that belong to the model type, rather than to its algorithm.
    """
    budget = checked(_Budget, {k: given[k] for k in _Budget.model_fields if k in given}, place)
    written = searched_settings(given, place)
    if not written:
        return None
    # A user's algorithm may have an `epsilon` or `delta` that has nothing to do with privacy.
    _refuse(written, [key for key in PROTECTION if key in general], place)
    if "epsilon" in general and given.get("epsilon") is not None:
        raise FedtabError(
            f"{place}.search cannot go with `epsilon`: the trials would read the data outside the "
            "privacy budget. Give fixed settings, or a `sweep`."
        )
    listed = {key: _listed(written[key], f"{place}.search.{key}") for key in sorted(written)}
    corners = tuple(map(settings_at, _corners(listed)))
    space = {
        key: _in_own_type(
            written[key], [json_value(c, key) for c in corners], f"{place}.search.{key}"
        )
        for key in listed
    }
    dumps = [corner.model_dump(mode="json", exclude={"device", *space}) for corner in corners]
    fixed = {k: v for k, v in dumps[0].items() if all(d.get(k, ...) == v for d in dumps)}
    tied = [key for key in space if key not in general]
    if any(isinstance(getattr(corner, "local_epochs", None), tuple) for corner in corners):
        tied.append("local_epochs")  # one per client
    if tied and budget.tune_on == "iid":
        raise FedtabError(
            f"{place}.tune_on: 'iid' cannot go with {tied[0]}, which is tuned on the partition "
            "where it is scored. Write `each`, or leave the key out."
        )
    search = Search(space, fixed, budget.trials, bool(tied) or budget.tune_on == "each")
    for point in search.spread(INNER_POINTS):
        settings_at(point)  # a user's setting may refuse values inside a range
    return search


def searched_settings(given: Mapping[str, Any], place: str) -> Values:
    """The search space as written, without empty entries and settings that have a fixed value.

    Those are the two ways in which a later study file removes a setting from an earlier one's
    search.
    """
    search = given.get("search")
    if search is None:
        return {}
    if not isinstance(search, Mapping) or not all(isinstance(key, str) for key in search):
        raise FedtabError(
            f"{place}.search: {search!r:.80} should give each setting a list or a range, as "
            "{depth: [3, 5], learning_rate: {low: 0.01, high: 0.3, log: true}}."
        )
    _refuse(search, NOT_SEARCHED, place)
    return {key: entry for key, entry in search.items() if entry is not None and key not in given}


def first_point(given: Values, place: str) -> Values:
    written = searched_settings(given, place)
    return {key: _listed(entry, f"{place}.search.{key}")[0] for key, entry in written.items()}


def json_value(settings: ModelSettings, key: str) -> Any:
    """A setting as JSON holds it, also where a dump would leave it out."""
    return to_jsonable_python(getattr(settings, key))


def _refuse(search: Mapping[str, Any], barred: Collection[str], place: str) -> None:
    for key in search:
        if key in barred:
            raise FedtabError(
                f"{place}.search.{key} cannot be searched. Define a separate model for each value."
            )


def _listed(entry: Any, place: str) -> list[Any]:
    """The choices, or the two ends."""
    if isinstance(entry, Mapping):
        ends = checked(_Range, entry, place)
        if ends.low >= ends.high:
            raise FedtabError(f"{place}: low ({ends.low:g}) should be below high ({ends.high:g}).")
        if ends.log and ends.low <= 0:
            raise FedtabError(f"{place}: with `log`, low ({ends.low:g}) should be above 0.")
        return [entry["low"], entry["high"]]
    if not isinstance(entry, list | tuple) or not 0 < len(entry) <= MOST_CHOICES:
        raise FedtabError(
            f"{place}: {entry!r:.80} should be a list of 1 to {MOST_CHOICES} choices, or a range "
            "such as {low: 0.01, high: 0.3, log: true}."
        )
    return list(entry)


def _corners(listed: Mapping[str, list[Any]]) -> Iterator[Values]:
    """Points that cover every pair of values. Settings conflict only in pairs, so that suffices."""
    first = {key: values[0] for key, values in listed.items()}
    yield first
    for count in (1, 2):
        for keys in combinations(listed, count):
            for values in product(*(listed[key][1:] for key in keys)):
                yield first | dict(zip(keys, values, strict=True))


def points_to_check(given: Mapping[str, Any]) -> int:
    """At most how many points are checked for a model's searches, counted without making any."""
    changes = given.get("per_dataset")
    entries = changes.values() if isinstance(changes, Mapping) else ()
    shared = _count_corners(given.get("search"))
    own = (
        entry.get("search", given.get("search")) for entry in entries if isinstance(entry, Mapping)
    )
    return shared + sum(map(_count_corners, own))


def _count_corners(search: Any) -> int:
    """A faulty search counts for little here, and is refused with its own message later."""
    entries = search.values() if isinstance(search, Mapping) else ()
    others = [min(len(e), MOST_CHOICES) - 1 if isinstance(e, list | tuple) else 1 for e in entries]
    pairs = (sum(others) ** 2 - sum(count**2 for count in others)) // 2
    return 1 + sum(others) + pairs + INNER_POINTS * bool(others)


def _in_own_type(entry: Any, taken: list[Any], place: str) -> list[Any] | Values:
    values = list({canonical(value): value for value in taken}.values())
    are_numbers = all(type(value) in (int, float) for value in values)
    if isinstance(entry, Mapping):
        if not are_numbers:
            raise FedtabError(f"{place} is not a number, so it has no range. List its choices.")
        kind = int if all(type(value) is int for value in values) else float
        return {"low": kind(values[0]), "high": kind(values[-1]), "log": _Range(**entry).log}
    if len(values) < len(entry):
        raise FedtabError(f"{place}: {entry!r:.80} should give each choice once.")
    return sorted(values) if are_numbers else values


def _at(entry: list[Any] | Values, share: float) -> Any:
    if isinstance(entry, list):
        return entry[int(share * len(entry))]
    low, high = entry["low"], entry["high"]
    value = low * (high / low) ** share if entry["log"] else low + share * (high - low)
    return round(value) if isinstance(low, int) else value


def _size(entry: list[Any] | Values) -> float:
    if isinstance(entry, list):
        return len(entry)
    return entry["high"] - entry["low"] + 1 if isinstance(entry["low"], int) else math.inf


def shared_settings(given: Mapping[str, Any], place: str) -> dict[str, Any]:
    """The model's settings on data sets that have no `per_dataset` entry."""
    levels = (given, *per_dataset_entries(given, place).values())
    if not any("search" in level for level in levels):
        _refuse_budget_without_search(given, place)
    return {key: value for key, value in given.items() if key != "per_dataset"}


def settings_by_dataset(given: Mapping[str, Any], place: str) -> dict[str, dict[str, Any]]:
    """The settings on each data set with an entry. The entry overrides fixed and searched ones."""
    shared, merged = shared_settings(given, place), {}
    for dataset, own in per_dataset_entries(given, place).items():
        where = f"{place}.per_dataset.{dataset}"
        if "search" not in given and "search" not in own:
            _refuse_budget_without_search(own, where)
        inherited = {
            key: entry for key, entry in searched_settings(shared, place).items() if key not in own
        }
        kept = {
            key: value for key, value in shared.items() if key not in searched_settings(own, where)
        }
        merged[dataset] = {**kept, "search": inherited, **own}
    return merged


def per_dataset_entries(given: Mapping[str, Any], place: str) -> dict[str, Mapping[str, Any]]:
    changes = given.get("per_dataset")
    if not isinstance(changes, Mapping | None):
        raise FedtabError(
            f"{place}.per_dataset: {changes!r:.80} should give settings for each data set, as "
            "{adult: {rounds: 30}}."
        )
    found = {str(dataset): own for dataset, own in (changes or {}).items() if own is not None}
    for dataset, own in found.items():
        where = f"{place}.per_dataset.{dataset}"
        if not isinstance(own, Mapping):
            raise FedtabError(f"{where}: {own!r:.80} should hold `key: value` pairs.")
        for key in _SAME_EVERYWHERE:
            if key in own:
                raise FedtabError(
                    f"{where}.{key} cannot differ by data set. Define a separate model for it."
                )
    return found


def _refuse_budget_without_search(level: Mapping[str, Any], place: str) -> None:
    for key in SEARCH_KEYS:
        if key in level:
            raise FedtabError(f"{place}.{key}: needs a `search`.")
