"""What one side makes of the rows before the first round, kept from trial to trial of a search."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class Prepared:
    """is_kept: off for a single run, whose memory this would only add to."""

    def __init__(self) -> None:
        self.is_kept = False
        self._latest: dict[str, tuple[Hashable, Any]] = {}

    def once(self, name: str, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` gives, which nobody may change. Only the latest of a name is kept.

        key: all that it depends on, apart from the rows.
        """
        if not self.is_kept:
            return make()
        if name not in self._latest or self._latest[name][0] != key:
            self._latest.pop(name, None)  # first, so that memory never holds both
            self._latest[name] = key, make()
        return self._latest[name][1]


def key_of(arrays: Mapping[str, np.ndarray]) -> Hashable:
    return tuple((name, array.shape, array.tobytes()) for name, array in arrays.items())
