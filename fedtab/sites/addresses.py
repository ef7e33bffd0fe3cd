"""HOST:PORT, as sites dial it and as the hub binds it."""

import ipaddress
import re
from typing import NamedTuple

from fedtab.errors import FedtabError

_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9])?"
_ADDRESS = re.compile(rf"(?:\[([0-9a-f:.]+)\]|({_LABEL}(?:\.{_LABEL})*)):([0-9]{{1,5}})")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            return ipaddress.ip_address(self.host)
        except ValueError:
            return None

    @property
    def is_loopback(self) -> bool:
        return self.ip.is_loopback if self.ip else self.host == "localhost"

    @property
    def is_wildcard(self) -> bool:
        return self.ip is not None and self.ip.is_unspecified

    def default_listen(self) -> "Address":
        """Every interface, since a machine behind NAT doesn't know its public name as its own."""
        if not self.is_loopback:
            return Address("0.0.0.0", self.port)
        return self if self.ip else Address("127.0.0.1", self.port)

    def from_this_machine(self) -> "Address":
        """Where a process on the hub's machine finds a hub that is bound to this address."""
        return Address("127.0.0.1", self.port) if self.is_wildcard else self


def parse_address(text: str) -> Address:
    if match := _ADDRESS.fullmatch(text.lower()):
        address = Address(match[1] or match[2], int(match[3]))
        must_be_ip = match[1] or address.host.replace(".", "").isdigit()
        if 0 < address.port < 2**16 and (address.ip or not must_be_ip):
            return address
    raise FedtabError(f"{text!r} is no address. Write HOST:PORT, such as hub.example.org:8443.")
