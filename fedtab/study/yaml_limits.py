"""Refusing a YAML file that would exhaust the time, memory or stack of whatever loads it."""

import io
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from fedtab.errors import FedtabError

MOST_BYTES = 1_000_000
MOST_LEVELS = 30
# libyaml is ten times as quick, but it may be absent, and it refuses a few files that PyYAML loads.
_PARSERS = (getattr(yaml, "CSafeLoader", yaml.SafeLoader), yaml.SafeLoader)


@dataclass
class _Extent:
    """Of a value with its aliases written out. size: its characters, and one for each value."""

    anchor: str | None = None
    size: int = 1
    levels: int = 0


def read_within_limits(path: Path) -> io.StringIO:
    """The file's text, under the file's name. Whether it is valid YAML is left to its loader."""
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise FedtabError(f"{path} is larger than the limit of {MOST_BYTES:,} bytes for a study.")
    text = content.decode("utf-8-sig")
    for parser in _PARSERS:
        with suppress(yaml.YAMLError):
            _check(yaml.parse(text, parser), path)
            break
    stream = io.StringIO(text)
    stream.name = str(path)
    return stream


def _check(events: Iterable[Any], path: Path) -> None:
    """Parsing to events needs no recursion and expands no alias, so it is safe for any file."""
    around, anchored = [_Extent()], dict[str | None, _Extent]()
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            around.append(_Extent(event.anchor))
            # Until it ends, an alias of it lies within it, and would nest without end.
            anchored[event.anchor] = _Extent(levels=MOST_LEVELS + 1)
            value = _Extent(size=0)
        elif isinstance(event, yaml.CollectionEndEvent):
            value = around.pop()
            value.levels += 1
            anchored[value.anchor] = value
        elif isinstance(event, yaml.ScalarEvent):
            value = anchored[event.anchor] = _Extent(size=1 + len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            value = anchored.get(event.anchor, _Extent())
        else:
            continue
        around[-1].size += value.size
        around[-1].levels = max(around[-1].levels, value.levels)
        if len(around) - 1 + value.levels > MOST_LEVELS:
            fault = f"lists and mappings nest deeper than the limit of {MOST_LEVELS} levels"
        elif around[-1].size > MOST_BYTES:
            fault = f"its aliases make it larger than the limit of {MOST_BYTES:,} bytes"
        else:
            continue
        raise FedtabError(f"{path}, line {event.start_mark.line + 1}: {fault}.")
