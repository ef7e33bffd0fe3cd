"""The coordinator's folder: the hub's address, who is invited, and the federation's own keys."""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from fedtab.errors import FedtabError, suggest
from fedtab.files import atomic
from fedtab.sites.addresses import Address, parse_address
from fedtab.sites.certificates import Credentials

ROSTER = "federation.json"
FORMAT_VERSION = 1
WAIT_MINUTES = 30


@dataclass
class Entry:
    """A site's newest certificate. The hub admits no other, so an older one stays revoked."""

    serial: str
    expires: datetime
    revoked: bool = False

    @property
    def has_expired(self) -> bool:
        return self.expires < datetime.now(UTC)


@dataclass
class Roster:
    address: Address
    listen: Address
    wait_minutes: float = WAIT_MINUTES
    sites: dict[str, Entry] = field(default_factory=dict)

    def refusal(self, name: str, serial: str | None = None) -> str | None:
        """Why this site, or this certificate of it, is shut out."""
        entry = self.sites.get(name)
        if entry is None:
            return f"No site '{name}' is invited. {suggest(name, self.sites)}"
        if entry.revoked or serial not in (None, entry.serial):
            return f"The invitation of {name} was revoked by the coordinator."
        return expiry(name, entry.expires) if entry.has_expired else None


def expiry(name: str, expires: datetime) -> str:
    return (
        f"The invitation of {name} expired on {expires:%Y-%m-%d}. "
        f"The coordinator can make a new one with `fedtab invite {name}`."
    )


def read_roster(folder: Path) -> Roster:
    path = folder / ROSTER
    if not path.is_file():
        raise FedtabError(
            f"There is no federation in {folder}. "
            "Make one with `fedtab invite NAME... --address HOST:PORT`."
        )
    try:
        content = json.loads(path.read_bytes())
        require_format(path, content["format_version"])
        sites = {
            name: Entry(
                site["serial"],
                datetime.fromisoformat(site["expires"]).astimezone(UTC),
                bool(site["revoked"]),
            )
            for name, site in content["sites"].items()
        }
        address, listen = parse_address(content["address"]), parse_address(content["listen"])
        minutes = checked_minutes(float(content.get("wait_minutes", WAIT_MINUTES)))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise _damaged(path) from None
    return Roster(address, listen, minutes, sites)


def write_roster(folder: Path, roster: Roster) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        "address": str(roster.address),
        "listen": str(roster.listen),
        "wait_minutes": roster.wait_minutes,
        "sites": {name: asdict(entry) for name, entry in sorted(roster.sites.items())},
    }
    text = json.dumps(content, indent=1, default=datetime.isoformat)
    write_secret(folder / ROSTER, f"{text}\n".encode())


def checked_minutes(minutes: float) -> float:
    if not 0 < minutes < float("inf"):
        raise FedtabError(f"The minutes to wait for a site must be above 0, not {minutes:g}.")
    return minutes


def require_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise FedtabError(
            f"{path} has format version {version}, but this fedtab reads up to {FORMAT_VERSION}. "
            "Upgrade fedtab to open it."
        )


def read_credentials(folder: Path, role: str) -> Credentials:
    path = folder / f"{role}.pem"
    try:
        return Credentials.from_pem(path.read_bytes())
    except (ValueError, TypeError, FileNotFoundError):
        raise _damaged(path) from None


def write_secret(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.unlink(missing_ok=True)  # one that was left behind would keep its mode
        scratch.touch(0o600, exist_ok=False)
        scratch.write_bytes(content)


def _damaged(path: Path) -> FedtabError:
    return FedtabError(
        f"{path} is missing or damaged. Restore it, or invite the sites anew in another folder."
    )
