"""What `fedtab init` finds, the settings that it suggests, and how both are written as text."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

SUGGESTED = "#? "
WIDTH = 100
LONGEST_NAME = 40


@dataclass(frozen=True)
class Setting:
    """One line of the study that `init` writes.

    keys: its path in the YAML, from the data set down.
    is_item: the value is an item of a list.
    is_suggested: it is written commented out, for the user to accept.
    """

    keys: tuple[str, ...]
    value: Any
    note: str = ""
    is_item: bool = False
    is_suggested: bool = False


@dataclass(frozen=True)
class Finding:
    """Something to tell the user, with the data set's settings that deal with it.

    is_urgent: until it is settled, the run would be refused or might be wrong.
    """

    text: str
    settings: Sequence[Setting] = ()
    is_urgent: bool = False


def content(settings: Iterable[Setting]) -> dict[str, Any]:
    """What a study would hold with all these settings in force."""
    top: dict[str, Any] = {}
    for setting in settings:
        *above, key = setting.keys
        place = top
        for step in above:
            place = place.setdefault(step, {})
        if setting.is_item:
            place.setdefault(key, []).append(setting.value)
        else:
            place[key] = setting.value
    return top


def yaml_lines(settings: Sequence[Setting], indent: int = 0, depth: int = 0) -> Iterator[str]:
    """Write block-style YAML, so that uncommenting a suggestion's lines is enough to accept it."""
    by_key: dict[str, list[Setting]] = {}
    for setting in settings:
        by_key.setdefault(setting.keys[depth], []).append(setting)
    for key, own in by_key.items():
        if len(own[0].keys) == depth + 1 and not own[0].is_item:
            yield _line(f"{flow(key)}: {flow(own[0].value)}", indent, own, own[0].note)
            continue
        yield _line(f"{flow(key)}:", indent, own)
        if len(own[0].keys) > depth + 1:
            yield from yaml_lines(own, indent + 1, depth + 1)
        else:
            yield from (
                _line(f"- {flow(each.value)}", indent + 1, [each], each.note) for each in own
            )


def comment(text: str, indent: int = 0) -> list[str]:
    start = "  " * indent + "# "
    return textwrap.wrap(one_line(text), WIDTH, initial_indent=start, subsequent_indent=start)


def flow(value: Any) -> str:
    """One line of YAML that is read back as `value`."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(own)}" for key, own in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    needs_quotes = isinstance(value, str) and not re.fullmatch(r"[A-Za-z][\w./-]+", value)
    # The library still quotes a word that YAML reads itself, such as yes or null.
    style = '"' if needs_quotes else None
    text = yaml.safe_dump(value, default_style=style, allow_unicode=True, width=math.inf)
    return text.partition("\n")[0]


def _line(text: str, indent: int, settings: Sequence[Setting], note: str = "") -> str:
    mark = SUGGESTED * all(setting.is_suggested for setting in settings)
    return f"{'  ' * indent}{mark}{text}{f' # {one_line(note)}' * bool(note)}"


def one_line(text: str) -> str:
    """Line breaks and control characters become escapes."""
    return "".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in text)


def short(name: str) -> str:
    return one_line(name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…")


def quoted(name: str) -> str:
    return f"'{short(name)}'"


def some(items: Iterable[str], most: int = 6) -> str:
    found = list(items)
    more = f" and {len(found) - most:,} more" if len(found) > most else ""
    return ", ".join(found[:most]) + more


def names(items: Iterable[str], most: int = 6) -> str:
    return some(map(quoted, items), most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
