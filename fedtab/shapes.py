"""Checking stored JSON against the types that describe it.

Pydantic would convert values, such as a count among floats, and slow the start of small jobs.
"""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints


class MisfitError(Exception):
    """A value is absent, or has the wrong type."""


def fitted(kind: Any, value: Any, key: str = "") -> Any:
    """Return `value`, which stands under `key`, with its dataclasses built. Nothing is converted.

    Later releases may add keys. A dataclass leaves them out, and a `TypedDict` keeps them.
    """
    if kind is Any or type(value) is kind or (kind is float and type(value) is int):
        return value
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for part in parts:
            try:
                return fitted(part, value, key)
            except MisfitError:
                continue
    elif origin is Literal and value in parts:
        return value
    elif origin in (list, tuple) and isinstance(value, list):
        return [fitted(parts[0], item, key) for item in value]
    elif origin in (dict, Mapping) and isinstance(value, dict):
        return {name: fitted(parts[1], item, name) for name, item in value.items()}
    elif (is_dataclass(kind) or _is_typed_dict(kind)) and isinstance(value, dict):
        hints, required = _keys_of(kind)
        if absent := sorted(required - value.keys()):
            raise MisfitError(f"it lacks '{absent[0]}'")
        known = {name: fitted(hints[name], value[name], name) for name in hints if name in value}
        return value | known if _is_typed_dict(kind) else kind(**known)
    raise MisfitError(f"'{key}' holds a value of the wrong kind")


def _is_typed_dict(kind: Any) -> bool:
    """Unlike `typing.is_typeddict`, this knows those of typing_extensions too."""
    return hasattr(kind, "__required_keys__")


@cache
def _keys_of(kind: Any) -> tuple[dict[str, Any], set[str]]:
    """Each key's type, and the keys that are required."""
    if _is_typed_dict(kind):
        return get_type_hints(kind), set(kind.__required_keys__)
    required = {f.name for f in fields(kind) if f.default is f.default_factory is MISSING}
    return get_type_hints(kind), required
