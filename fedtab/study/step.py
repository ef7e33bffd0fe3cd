"""One job of a study, and whether its result on disk is the one that the study asks for."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fedtab import __version__
from fedtab.layout import IS_INSTALLED
from fedtab.stamp import Stamp, fingerprint, read_stamp


def canonical(content: Any) -> str:
    """Equal settings give equal text, in whatever order their keys were written."""
    return json.dumps(content, sort_keys=True, separators=(",", ":"), default=str)


@dataclass(frozen=True)
class Step:
    """output: the declared output, written last.
    settings: what shapes the result; `given` is the part of it that came from the user.
    context: what the job needs besides, such as the places of its inputs.
    source: the step whose result this one is computed from.
    keep_outdated: a result that only an upgrade of fedtab has outdated counts as done.
    """

    output: str
    log: str
    settings: dict[str, Any]
    code: str
    context: dict[str, Any] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    given: Any = None
    source: "Step | None" = None
    keep_outdated: bool = False

    @cached_property
    def stored(self) -> Stamp | None:
        return read_stamp(Path(self.output))

    @cached_property
    def newest(self) -> Stamp:
        """The stamp that the result would get if all were made anew."""
        return self._stamp_after(self.source.newest if self.source else None)

    @cached_property
    def stamp(self) -> Stamp:
        """The stamp that the result should have now."""
        if not self.keep_outdated:
            return self.newest
        fresh, stored = self._stamp_after(self.source.stamp if self.source else None), self.stored
        if stored is None or not (stored.spec == fresh.spec or stored.given == fresh.given):
            return fresh
        # In a checkout, other code under the same version is the user's own edit.
        return stored if IS_INSTALLED or stored.version != __version__ else fresh

    @property
    def is_stale(self) -> bool:
        return self.stored is not None and not self.stored.matches(self.stamp)

    @property
    def is_done(self) -> bool:
        return Path(self.output).exists() and not self.is_stale

    @property
    def is_kept_outdated(self) -> bool:
        return self.is_done and not self.stamp.matches(self.newest)

    def lineage(self) -> list["Step"]:
        return [self, *(self.source.lineage() if self.source else ())]

    def _stamp_after(self, source: Stamp | None) -> Stamp:
        """Each part includes the source's, so a change shows even if the source was deleted."""
        given = canonical(self.given)
        if source is None:
            return Stamp(canonical(self.settings), self.code, fingerprint(given))
        spec = canonical({**self.settings, "source": fingerprint(source.spec)})
        return Stamp(spec, fingerprint(self.code, source.code), fingerprint(given, source.given))
