"""Inviting and revoking sites, and the one file with which a site joins."""

import fcntl
import json
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from fedtab.errors import FedtabError, suggest
from fedtab.sites.addresses import Address, parse_address
from fedtab.sites.certificates import (
    AUTHORITY,
    COORDINATOR,
    HUB,
    SITE,
    Credentials,
    holder,
    is_issued_by,
    is_signed_by,
    issue,
)
from fedtab.sites.roster import (
    FORMAT_VERSION,
    ROSTER,
    Entry,
    Roster,
    checked_minutes,
    expiry,
    read_credentials,
    read_roster,
    require_format,
    write_roster,
    write_secret,
)

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}")
_RESERVED = (AUTHORITY, COORDINATOR, HUB, "server")
_LOCK = ".invite.lock"
_MOST_BYTES = 2**16  # of an invitation, so that a table given in its place is not read whole


@dataclass(frozen=True)
class Invitation:
    """All that a site needs. authority: the certificate by which it knows the hub and its peers."""

    name: str
    address: str
    authority: bytes
    credentials: Credentials

    @property
    def certificate(self) -> bytes:
        return self.credentials.certificate

    def sign(self, data: bytes) -> bytes:
        return self.credentials.sign(data)

    def signer(self, certificate: bytes, signature: bytes, data: bytes) -> str:
        """The name of the site that signed `data`. Only the hub knows whether it was revoked."""
        if not is_issued_by(self.authority, certificate) or holder(certificate).role != SITE:
            raise FedtabError("A certificate is not that of a site in this federation.")
        name = holder(certificate).name
        if not is_signed_by(certificate, signature, data):
            raise FedtabError(f"A signature in the name of {name} is not that site's.")
        return name

    def require_current(self) -> None:
        """A failed TLS handshake would not tell the site why."""
        own, now = holder(self.certificate), datetime.now(UTC)
        if own.expires < now:
            raise FedtabError(expiry(self.name, own.expires))
        if now < own.starts:
            raise FedtabError(
                f"The invitation of {self.name} is valid only from {own.starts:%Y-%m-%d}. "
                f"Check this machine's clock, which says {now:%Y-%m-%d}."
            )


def read_invitation(path: Path | str) -> Invitation:
    try:
        with Path(path).open("rb") as file:
            content = json.loads(file.read(_MOST_BYTES))
        require_format(Path(path), content["format_version"])
        authority = content["authority"].encode()
        credentials = Credentials.from_pem((content["certificate"] + content["key"]).encode())
        own, address = holder(credentials.certificate), parse_address(content["address"])
    except OSError as error:
        raise FedtabError(f"Cannot read the invitation {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise FedtabError(f"{path} is no invitation, or was damaged on its way.") from None
    is_site = own.role == SITE and _NAME.fullmatch(own.name)
    if not (is_site and is_issued_by(authority, credentials.certificate)):
        raise FedtabError(f"{path} holds no certificate of a site in its federation.")
    return Invitation(own.name, str(address), authority, credentials)


def invitation_path(folder: Path, name: str) -> Path:
    return folder / "invitations" / f"{name}.invite"


def invited(folder: Path | str) -> list[str]:
    sites = read_roster(Path(folder)).sites
    return sorted(name for name, entry in sites.items() if not entry.revoked)


def wait_seconds(folder: Path | str) -> float:
    """How long a job waits for a missing site."""
    return 60 * read_roster(Path(folder)).wait_minutes


def invite(
    folder: Path,
    names: Sequence[str],
    address: str | None = None,
    listen: str | None = None,
    wait_minutes: float | None = None,
) -> list[Path]:
    """Make or extend the federation, and return the invitations that are to be sent.

    A new address is also written into the earlier invitations, which must then be sent again.
    """
    dialled = None if address is None else _dialled(address)
    bound = None if listen is None else parse_address(listen)
    minutes = None if wait_minutes is None else checked_minutes(wait_minutes)
    _check_names(names, {})
    if not (folder / ROSTER).exists():
        _make_folder(folder, dialled)
    with _locked(folder):
        if dialled and not (folder / ROSTER).exists():
            _found(folder, dialled)
        roster, authority = read_roster(folder), read_credentials(folder, AUTHORITY)
        _check_names(names, roster.sites)
        to_send = _move(folder, roster, authority, dialled) if dialled else {}
        roster.listen, roster.wait_minutes = bound or roster.listen, minutes or roster.wait_minutes
        for name in names:
            site = issue(authority, SITE, name)
            to_send[name] = Invitation(name, str(roster.address), authority.certificate, site)
            issued = holder(site.certificate)
            roster.sites[name] = Entry(issued.serial, issued.expires)
        paths = [_write_invitation(folder, invitation) for invitation in to_send.values()]
        write_roster(folder, roster)  # last, so that an interrupted command can be repeated
    return paths


def revoke(folder: Path, name: str) -> None:
    """A running hub sees the change by itself, and ends the site's sessions."""
    read_roster(folder)  # says more about a missing folder than the lock would
    with _locked(folder):
        roster = read_roster(folder)
        if name not in roster.sites:
            raise FedtabError(f"No site '{name}' is invited. {suggest(name, roster.sites)}")
        roster.sites[name].revoked = True
        write_roster(folder, roster)
        invitation_path(folder, name).unlink(missing_ok=True)


def _dialled(text: str) -> Address:
    address = parse_address(text)
    if address.is_wildcard:
        raise FedtabError(
            f"No site can dial {address}. Give this machine's name as --address, "
            "and the address to bind as --listen."
        )
    return address


def _check_names(names: Sequence[str], sites: dict[str, Entry]) -> None:
    # Some file systems don't tell upper from lower case.
    known, given = {name.lower(): name for name in sites}, set()
    for name in names:
        if not _NAME.fullmatch(name):
            raise FedtabError(
                f"{name!r} cannot name a site. Use up to 63 of a-z, A-Z, 0-9, - and _, "
                "and start with a letter or digit."
            )
        if name.lower() in _RESERVED:
            raise FedtabError(f"'{name}' cannot name a site. Reserved: {', '.join(_RESERVED)}.")
        if name.lower() in given:
            raise FedtabError(f"The site {name} is named twice.")
        given.add(name.lower())
        if (other := known.get(name.lower(), name)) != name:
            raise FedtabError(f"'{name}' differs from the site {other} only in case.")
        if name in sites and not (sites[name].revoked or sites[name].has_expired):
            raise FedtabError(
                f"{name} is already invited. To replace its invitation, first run "
                f"`fedtab sites --revoke {name}`."
            )


def _make_folder(folder: Path, address: Address | None) -> None:
    if address is None:
        raise FedtabError(
            f"There is no federation in {folder} yet, so give --address HOST:PORT: "
            "the name and port at which the sites can reach this machine."
        )
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _LOCK).exists():
        raise FedtabError(f"{folder} holds other files. A federation needs a folder of its own.")
    folder.chmod(0o700)


def _found(folder: Path, address: Address) -> None:
    write_secret(folder / ".gitignore", b"*\n")  # a study's folder is often a repository
    authority = issue(None, AUTHORITY, f"fedtab {secrets.token_hex(8)}")
    write_secret(folder / f"{AUTHORITY}.pem", authority.pem)
    write_secret(folder / f"{COORDINATOR}.pem", issue(authority, COORDINATOR, COORDINATOR).pem)
    write_secret(folder / f"{HUB}.pem", issue(authority, HUB, HUB, address).pem)
    write_roster(folder, Roster(address, address.default_listen()))


def _move(
    folder: Path, roster: Roster, authority: Credentials, address: Address
) -> dict[str, Invitation]:
    if address == roster.address:
        return {}
    write_secret(folder / f"{HUB}.pem", issue(authority, HUB, HUB, address).pem)
    if roster.listen == roster.address.default_listen():
        roster.listen = address.default_listen()
    roster.address, moved = address, {}
    for name in roster.sites:
        with suppress(FedtabError):  # it was revoked, or the coordinator kept no copy
            earlier = read_invitation(invitation_path(folder, name))
            moved[name] = replace(earlier, address=str(address))
    return moved


def _write_invitation(folder: Path, invitation: Invitation) -> Path:
    content = {
        "format_version": FORMAT_VERSION,
        "address": invitation.address,
        "authority": invitation.authority.decode(),
        "certificate": invitation.certificate.decode(),
        "key": invitation.credentials.key.decode(),
    }
    path = invitation_path(folder, invitation.name)
    path.parent.mkdir(0o700, exist_ok=True)
    write_secret(path, f"{json.dumps(content, indent=1)}\n".encode())
    return path


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Otherwise an `invite` could undo a revocation made at the same moment."""
    with (folder / _LOCK).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
