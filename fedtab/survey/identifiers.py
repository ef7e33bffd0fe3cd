"""Columns that name a row or a person, which a model must not learn from."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from fedtab.survey.findings import Finding, Setting, quoted
from fedtab.survey.profiles import File, Profile

ID_WORDS = {"id", "uuid", "guid", "mrn", "ssn", "identifier", "pseudonym"}
NUMBER_WORDS = {"no", "nr", "nbr", "num", "number", "code", "key"}
OWNERS = {"patient", "pat", "subject", "person", "participant", "customer", "user", "member"}
RECORDS = {"record", "case", "visit", "encounter", "row", "account", "sample"}
FEWEST_VALUES = 10


def identifiers(
    columns: Mapping[str, Sequence[Profile]], files: Sequence[File], dropped: Collection[str]
) -> Iterator[Finding]:
    """Find id columns. `columns` has each column's profile in every file that contains it."""
    found = [name for name, parts in columns.items() if _is_id(name, parts)]
    # Each site may count from 1, so an id repeats only if it does within a file.
    repeating = [name for name in found if _distinct(columns[name]) < _filled(columns[name])]
    group = max(
        (name for name in repeating if _is_named_id(name) or _are_coded(columns[name])),
        key=lambda name: (bool(OWNERS & set(_words(name))), _distinct(columns[name])),
        default=None,
    )
    for name in found:
        values = f"{_distinct(columns[name]):,} values in {_filled(columns[name]):,} rows"
        if name == group and len(columns[name]) == len(files):
            lacking = sum(file.rows for file in files) - _filled(columns[name])
            yield _grouping(name, values, lacking, name in dropped)
        elif name == group:
            yield Finding(
                f"{quoted(name)} looks like an id that repeats ({values}), and is dropped. One id "
                "may be in both training and test; `group_column` needs the column in every file.",
                [Setting(("drop",), name, "an id", is_item=True)],
            )
        elif name not in dropped:
            yield Finding(
                f"{quoted(name)} looks like an id or free text ({values}), so it is under `drop`.",
                [Setting(("drop",), name, "looks like an id or free text", is_item=True)],
            )
    for name, parts in columns.items():
        if name not in (*found, *dropped) and parts[0].kind != "date":
            yield from _possible_id(name, parts)


def _grouping(name: str, values: str, lacking: int, is_dropped: bool) -> Finding:
    why = "no id is in both the training and the test set"
    text = f"{quoted(name)} looks like an id that repeats ({values})."
    if not lacking:
        text += f" The study proposes it as `group_column`: it is not a feature, and {why}."
        return Finding(text, [Setting(("group_column",), name, why)])
    settings = [Setting(("group_column",), name, why, is_suggested=True)]
    settings += [] if is_dropped else [Setting(("drop",), name, "an id", is_item=True)]
    text += (
        f" Take the suggested `group_column`, so that {why}. That leaves out the {lacking:,} "
        "rows without an id, unless you give them one."
    )
    return Finding(text, settings, is_urgent=True)


def _possible_id(name: str, parts: Sequence[Profile]) -> Iterator[Finding]:
    if _is_named_id(name) and _distinct(parts) > 2 and all(part.is_whole for part in parts):
        yield Finding(
            f"{quoted(name)} is named like an id but has few values, and is used as a number. "
            "If they are codes, take the suggested `categorical`.",
            [
                Setting(
                    ("categorical",),
                    name,
                    "codes rather than amounts?",
                    is_item=True,
                    is_suggested=True,
                )
            ],
        )
    elif _are_coded(parts) and _distinct(parts) >= 2 * FEWEST_VALUES:
        yield Finding(
            f"{quoted(name)} has {_distinct(parts):,} different codes, "
            "and is used as a feature. If they stand for people, make it the `group_column`."
        )


def _is_id(name: str, parts: Sequence[Profile]) -> bool:
    distinct, filled = _distinct(parts), _filled(parts)
    is_measured = any(
        p.kind == "date" or (p.quantiles is not None and not p.is_whole) for p in parts
    )
    if distinct < FEWEST_VALUES or is_measured:
        return False
    if _is_named_id(name):
        # admission_type_id and visit_number have few values, however long the table is.
        words = set(_words(name))
        enough = filled**0.5 if ID_WORDS & words else filled / 4
        return bool(OWNERS & words) or distinct > enough
    if _are_coded(parts) and distinct > filled / 10 and distinct >= 2 * FEWEST_VALUES:
        return True
    if all(part.kind == "category" for part in parts):
        return distinct >= 0.9 * filled
    return all(_is_serial(part) for part in parts if part.filled)


def _is_serial(column: Profile) -> bool:
    """Whether whole numbers never repeat, although random draws from their range would."""
    if column.quantiles is None or column.distinct < column.filled:
        return False
    span = column.quantiles[-1] - column.quantiles[0] + 1
    return bool(column.filled**2 / (2 * span) >= 10)


def _is_named_id(name: str) -> bool:
    words = _words(name)
    owner, *rest = words or [""]
    is_one_word = owner in OWNERS or owner in {f"{word}id" for word in OWNERS | RECORDS}
    if ID_WORDS & {owner, *rest[-1:]} or (is_one_word and not rest):
        return True
    return owner in OWNERS | RECORDS and len(rest) == 1 and rest[0] in {*NUMBER_WORDS, "name"}


def _are_coded(parts: Sequence[Profile]) -> bool:
    examples = [example.strip() for part in parts for example in part.examples]
    is_text = all(part.kind == "category" for part in parts if part.filled)
    coded = [re.fullmatch(r"[A-Za-z]+[-_ ]?\d{3,}", example) for example in examples]
    return is_text and bool(coded) and all(coded)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _distinct(parts: Sequence[Profile]) -> int:
    """Count distinct values. Few labels are merged across files; many are assumed to differ."""
    if all(part.labels and part.distinct < part.filled / 5 for part in parts):
        return len({label for part in parts for label in part.labels})
    return sum(part.distinct for part in parts)


def _filled(parts: Sequence[Profile]) -> int:
    return sum(part.filled for part in parts)
