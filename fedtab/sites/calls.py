"""The four gRPC calls that the hub offers, and the settings that both ends must agree on.

A site holds `Attend` open. When the coordinator opens `Call` for that site, the hub sends a ticket
down `Attend`, the site opens `Answer` with it, and the hub splices the two streams. `Who` lists the
sites that attend.
"""

import os
from importlib.util import find_spec

from fedtab.errors import FedtabError

SERVICE = "fedtab.Hub"
ATTEND, ANSWER, CALL, WHO = "Attend", "Answer", "Call", "Who"

READY = b"ready"  # the hub's first word on every stream
PROBE = b"probe"  # on `Attend`, for the site to echo; any other word there is a ticket

PART_BYTES = 2**19
PING_SECONDS, SILENCE_SECONDS = 8, 20


def channel_options() -> list[tuple[str, int | str]]:
    """gRPC's own threads answer pings, so a process stays connected however busy Python is."""
    return [
        ("grpc.keepalive_time_ms", int(1000 * PING_SECONDS)),
        ("grpc.keepalive_timeout_ms", int(1000 * SILENCE_SECONDS)),
        ("grpc.http2.ping_timeout_ms", int(1000 * SILENCE_SECONDS)),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.max_receive_message_length", PART_BYTES),
    ]


def prepare_grpc() -> None:
    """Call this before importing grpc, which reads its environment only once."""
    if find_spec("grpc") is None:
        raise FedtabError("Real sites need grpcio. Install it with: pip install 'fedtab[sites]'")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # it would log every failed attempt to dial
    os.environ.setdefault("GRPC_DNS_RESOLVER", "native")  # find a name as other programs do
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # no child uses its parent's link
