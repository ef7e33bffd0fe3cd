"""The coordinator's sessions with the sites: it checks their replies, and outlasts broken links.

A request is a site-level call, {"call": name, "arguments": [...]}, or a list of calls for the
client objects of the last assignment. `fedtab.sites.site.session` answers both.
"""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field, FiniteFloat, PositiveInt, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from fedtab.data.split import BLOCKS
from fedtab.errors import DivergedError, FedtabError
from fedtab.federation.clients import ERRORS, Arguments, Remote
from fedtab.federation.messages import Connection, Message
from fedtab.sites import transport
from fedtab.sites.invitations import invited, wait_seconds
from fedtab.sites.seen import read_checksums, update_checksums

log = logging.getLogger(__name__)

T = TypeVar("T")
MOST_ATTEMPTS = 20
GLANCE_SECONDS = 10  # how long a study waits to look again at the file of a site that it knows


# Replies that are not arrays, and that go into a record or decide the course of a run.
class _Part(TypedDict):
    """A `PartScores` as it travels."""

    kind: Literal["client", "site"]
    name: list[str]
    rows: PositiveInt
    scores: dict[str, FiniteFloat]
    shifts: dict[
        str, Annotated[list[FiniteFloat | None], Field(min_length=BLOCKS, max_length=BLOCKS)]
    ]
    blocks: PositiveInt


_REPLY_TYPES: dict[str, Any] = {
    "own_parts": list[_Part],
    **dict.fromkeys(("own_scores", "own_valid_scores"), dict[str, int | FiniteFloat]),
    "report_details": dict[str, int | FiniteFloat | str | list[str]],
    **dict.fromkeys(("save_checkpoint", "has_checkpoint", "predicts_jointly"), bool),
}


class LinkLostError(FedtabError):
    pass


class NotFiniteError(DivergedError, FedtabError):
    """Within a round the run is recorded as diverged. Elsewhere the job fails."""


class NamedConnection(Connection):
    """Says which site an error is about."""

    def __init__(self, name: str, inner: Connection) -> None:
        self.name, self._inner, self.bytes_moved = name, inner, 0

    def send(self, message: Message) -> None:
        self._inner.send(message)
        self.bytes_moved = self._inner.bytes_moved

    def receive(self) -> Message:
        try:
            reply = self._inner.receive()
        except EOFError:
            raise LinkLostError(f"The link to {self.name} broke.") from None
        except FedtabError as error:
            raise self.refused(str(error)) from error
        self.bytes_moved = self._inner.bytes_moved
        if not (isinstance(reply, list) and len(reply) == 2 and reply[0] in (None, *ERRORS)):
            raise self.refused("It is neither an answer nor a refusal.")
        error_kind, content = reply
        return error_kind, f"{self.name}: {_one_line(content)}" if error_kind else content

    def checked(self, content: Message, kind: Any) -> Any:
        try:
            _adapter(kind).validate_python(content, strict=True)
        except ValidationError as error:
            raise self.refused(f"{error.errors()[0]['msg']}.") from None
        return content

    def refused(self, why: str) -> FedtabError:
        return FedtabError(f"A reply from {self.name} was refused. {why}")


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(kind)


def _one_line(text: Message) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in f"{text!s:.1000}")


class Sites(ExitStack):
    """Sessions with some sites. They are opened on first use, and again after a broken link."""

    def __init__(self, folder: Path, names: Sequence[str], say: Callable[[str], None]) -> None:
        super().__init__()
        self.folder, self.names, self._say = folder, list(names), say
        self._connections: list[NamedConnection] = []

    @property
    def connections(self) -> list[NamedConnection]:
        if not self._connections:
            opening = transport.sessions(
                self.folder, self.names, wait_seconds(self.folder), self._say
            )
            self._connections = [*map(NamedConnection, self.names, self.enter_context(opening))]
        return self._connections

    def persist(self, work: Callable[[], T]) -> T:
        for _ in range(MOST_ATTEMPTS - 1):
            try:
                return work()
            except LinkLostError as error:
                self._say(f"{error} The work goes on once it is back.")
                self._connections = []
                self.__exit__(type(error), error, None)
        return work()

    def ask(self, call: str, *arguments: Message, kind: Any = Any) -> list[Any]:
        """Make the same site-level call at every site."""
        return self.ask_each(call, dict.fromkeys(self.names, arguments), kind)

    def ask_each(self, call: str, arguments: Mapping[str, Arguments], kind: Any = Any) -> list[Any]:
        """kind: the type of a reply. The errors of all sites are raised as one."""
        asked = [self.connections[self.names.index(name)] for name in arguments]
        for connection in asked:
            connection.send({"call": call, "arguments": arguments[connection.name]})
        replies = [connection.receive() for connection in asked]
        if errors := [(error, text) for error, text in replies if error]:
            raise ERRORS[errors[0][0]](" ".join(text for _, text in errors))
        return [own.checked(reply[1], kind) for own, reply in zip(asked, replies, strict=True)]


class SiteClients(Remote):
    """Clients at real sites, whose replies are checked before they are used."""

    def __init__(self, connections: Sequence[NamedConnection]) -> None:
        super().__init__(connections)
        self._named = connections

    def _terms(
        self,
        operation: str,
        arguments: Arguments,
        asked: Sequence[int],
        masking: Message,
        out: np.ndarray | None,
    ) -> Iterable[Message]:
        terms = list(super()._terms(operation, arguments, asked, masking, out))
        forms = [_form(term, is_masked=masking is not None) for term in terms]
        known = [form for form in forms if form]
        usual = Counter(known).most_common(1)[0][0] if known else ""
        if out is not None and masking is None:
            usual = _form(out, is_masked=False)
        for client, term, form in zip(asked, terms, forms, strict=True):
            if not form or form != usual:
                raise self._not_a_term(client, operation)
            self._require_finite(client, term)
        return terms

    def _replies(self, operation: str, requests: Mapping[int, Arguments]) -> list[Message]:
        replies = super()._replies(operation, requests)
        for client, reply in zip(requests, replies, strict=True):
            self._named[client].checked(reply, _REPLY_TYPES.get(operation, Any))
            if operation != "undeclared_ranges":  # NaN stands for a column of gaps
                self._require_finite(client, reply)
        return replies

    def _refused(self, client: int, why: str) -> FedtabError:
        return self._named[client].refused(why)

    def _require_finite(self, client: int, reply: Message) -> None:
        if isinstance(reply, dict | list):
            for part in reply.values() if isinstance(reply, dict) else reply:
                self._require_finite(client, part)
        elif isinstance(reply, np.ndarray) and not np.isfinite(reply).all():
            raise NotFiniteError(f"a reply from {self._named[client].name} is not finite")


def _form(term: Message, is_masked: bool) -> str:
    """What all terms of a sum have in common. Empty if this cannot be one."""
    with suppress(TypeError, ValueError):
        array, decoding = term if is_masked else (term, None)
        if isinstance(array, np.ndarray):
            return f"{array.dtype} {array.shape} {decoding}"
    return ""


def say_in_job(line: str) -> None:
    """A job's output goes to its log, where the user would not see whom it waits for."""
    log.warning("%s", line, extra={"on_terminal": True})


def look_at_files(folder: Path) -> None:
    """Before planning: note the checksum of each site's file, so that a change outdates its runs.

    A known site that is away keeps its last checksum. A job then checks it again.
    """
    names, known = invited(folder), read_checksums(folder)
    if set(names) <= set(known):
        present = transport.connected(folder, GLANCE_SECONDS)
        if away := [name for name in names if name not in present]:
            say(f"Not connected: {', '.join(away)}. Their files are taken to be unchanged.")
        names = [name for name in names if name in present]
    if names:
        with Sites(folder, names, say) as sites:
            found = sites.persist(lambda: sites.ask("checksum", kind=str))
        update_checksums(folder, dict(zip(names, found, strict=True)))


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
