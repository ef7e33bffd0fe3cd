"""One job of a study, and whether its result on disk is the one that the study asks for."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from fedtab import __version__
from fedtab.jobs.stamps import Stamp, read_stamp
from fedtab.layout import IS_INSTALLED
from fedtab.stamp import fingerprint

SpecT = TypeVar("SpecT", bound=Mapping[str, Any])


def canonical(content: Any) -> str:
    """Equal settings give equal text, in whatever order their keys were written."""
    return json.dumps(content, sort_keys=True, separators=(",", ":"), default=str)


@dataclass(frozen=True)
class Step(Generic[SpecT]):
    """One job, with all that decides whether it has to run.

    output: the declared output, which has the stamp.
    siblings: the suffixes of further outputs with the same name.
    settings: all that shapes the result.
    given: the part of the settings that came from the user.
    context: what else the job needs, such as the paths of its inputs.
    sources: the steps whose results this one is computed from.
    downloads: input files, whose checksums are among the settings, and environments, whose
        versions count as code.
    keep_outdated: count a result as done if only an upgrade of fedtab has outdated it.
    find_flaw: says what keeps the result in this folder from being whole, if anything does.
    """

    output: str
    log: str
    settings: SpecT
    code: str
    context: dict[str, Any] = field(default_factory=dict)
    siblings: tuple[str, ...] = ()
    sources: tuple["Step", ...] = ()
    downloads: tuple[str, ...] = ()
    given: Any = None
    keep_outdated: bool = False
    find_flaw: Callable[[Path], str] | None = None

    @cached_property
    def outputs(self) -> list[str]:
        return [self.output, *(str(Path(self.output).with_suffix(s)) for s in self.siblings)]

    @cached_property
    def stamp(self) -> Stamp:
        """The stamp that the result gets if the job runs now."""
        return self._stamp_after([source.wanted for source in self.sources])

    @cached_property
    def newest(self) -> Stamp:
        """The stamp that it would get if its sources were made anew too."""
        return self._stamp_after([source.newest for source in self.sources])

    @cached_property
    def flaw(self) -> str:
        output = Path(self.output)
        return self.find_flaw(output.parent) if self.find_flaw and output.exists() else ""

    @cached_property
    def stored(self) -> Stamp | None:
        return None if self.flaw else read_stamp(Path(self.output))

    @cached_property
    def wanted(self) -> Stamp:
        """The stamp with which the result counts as done."""
        stamp, stored = self.stamp, self.stored if self.keep_outdated else None
        if stored is None or not stored.is_asked_as(stamp):
            return stamp
        # In a checkout, other code under the same version is the user's own edit.
        return stored if IS_INSTALLED or stored.version != __version__ else stamp

    @cached_property
    def is_stale(self) -> bool:
        """Whether a result exists that has a flaw, or other or unknown settings or code."""
        if self.stored is None:
            return Path(self.output).exists()
        return not self.stored.matches(self.wanted)

    @cached_property
    def is_done(self) -> bool:
        return all(Path(output).exists() for output in self.outputs) and not self.is_stale

    @property
    def is_kept_outdated(self) -> bool:
        return self.keep_outdated and self.is_done and not self.wanted.matches(self.newest)

    def lineage(self) -> list["Step"]:
        return [self, *(step for source in self.sources for step in source.lineage())]

    def _stamp_after(self, sources: list[Stamp]) -> Stamp:
        """Fold the sources' stamps in, so that a change shows even if their files were deleted."""
        settings: Mapping[str, Any] = self.settings
        if sources:
            settings = {**settings, "sources": fingerprint(*(source.spec for source in sources))}
        return Stamp(
            canonical(settings),
            fingerprint(self.code, *(source.code for source in sources)),
            fingerprint(canonical(self.given), *(source.given for source in sources)),
        )
