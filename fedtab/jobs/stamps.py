"""Stamps: a hidden file beside each result that says which settings and code made it."""

from dataclasses import asdict, dataclass
from pathlib import Path

from fedtab import __version__
from fedtab.errors import FedtabError
from fedtab.files import read_stored, write_json
from fedtab.stamp import StampSummary, fingerprint

FORMAT_VERSION = 1
# Their `given` leaves out the names of sites and where a search ran, so it can't rule out an edit.
LOOSE_RELEASES = ("0.1.0", "0.2.0")


@dataclass(frozen=True)
class Stamp:
    """What made a result.

    spec: the job's settings as canonical JSON, defaults filled in.
    code: a digest of the source that it runs, and of the source that made its data.
    given: a fingerprint of the settings and files that came from the user. While it stays the
        same, any other difference comes from a change to fedtab.
    """

    spec: str
    code: str
    given: str = ""
    version: str = __version__

    def matches(self, other: "Stamp") -> bool:
        return self.spec == other.spec and self.code == other.code

    def is_asked_as(self, other: "Stamp") -> bool:
        """Whether the user asked for the same, so that only an upgrade can set them apart."""
        is_given_alike = self.given == other.given and self.version not in LOOSE_RELEASES
        return self.spec == other.spec or is_given_alike

    def summary(self) -> StampSummary:
        return {"spec": fingerprint(self.spec), "code": self.code}


def write_stamp(output: Path, stamp: Stamp) -> None:
    write_json(_beside(output), {"format_version": FORMAT_VERSION, **asdict(stamp)})


def read_stamp(output: Path) -> Stamp | None:
    """Return None if the result or its stamp is missing, or the stamp unreadable."""
    if not output.exists():
        return None
    try:
        return read_stored(_beside(output), FORMAT_VERSION, Stamp)
    except (FileNotFoundError, FedtabError):
        return None


def stamped_outputs(folder: Path) -> list[Path]:
    """The results in `folder` that fedtab made."""
    return [folder / path.stem.removeprefix(".") for path in folder.glob(".*.stamp")]


def _beside(output: Path) -> Path:
    return output.with_name(f".{output.name}.stamp")
