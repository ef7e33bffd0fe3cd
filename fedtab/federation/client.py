"""The client side of the boundary: rows, the operations on them, and the agent that answers calls.

Server code never imports this module.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from fedtab.data.schema import Rows, Schema
from fedtab.errors import FedtabError
from fedtab.federation.clients import ERRORS, Arguments, InProcess
from fedtab.federation.fixed_point import Narrow, encode, pack
from fedtab.federation.learner import Arrays, Details, Model
from fedtab.federation.messages import Message
from fedtab.federation.prepared import Prepared

if TYPE_CHECKING:
    from fedtab.federation.masks import Masks

# What an operation's method returns, and so how the server must call it:
#   nothing      for `tell`.
#   sum          `Terms`, for `sum`. Masks keep every digit. `Narrow` ones are for `sum_narrow`.
#   rounded sum  the same, but masks round floats to fixed point, which takes far fewer bytes.
#   packed sum   the client's term as bytes, for `sum_packed`. Given `out`, the method adds its
#                clients' terms to that, and returns the number of bytes that they would take.
#   each         any message, for `gather`. The method's first argument is the client's number.
#   rows         anything, for `peek`. It is refused outside a simulation.
Reply = Literal["nothing", "sum", "rounded sum", "packed sum", "each", "rows"]
Operations = Mapping[str, Reply]

# Each client's number and its term of a sum. One array stands for the total of them all.
# Integers are summed in their own dtype, so the total must fit it.
Terms = np.ndarray | Iterable[tuple[int, np.ndarray]] | Iterable[tuple[int, Narrow]]

_UNMASKED = "secure_aggregation: the server asked for a sum without fresh masks."


@dataclass(frozen=True)
class Shard:
    """One client's rows. Either part may be empty."""

    train: Rows
    valid: Rows
    prepared: Prepared = field(default_factory=Prepared, init=False, compare=False)


@dataclass(frozen=True)
class Cohort:
    """The clients that one client object holds: all of them in a simulation, and otherwise one.

    numbers: theirs among all `clients` of the federation.
    shards: one for each. Under a vertical partition there is one for all, with the columns that
        these clients hold side by side and gaps in the others.
    holdings: under a vertical partition, every client's columns. Client 0 also has the target.
    checkpoint: what the names of their checkpoint files start with.
    has_secret_noise: privacy noise comes from the system's randomness, and not from the seed.
    """

    schema: Schema
    shards: Sequence[Shard]
    numbers: Sequence[int]
    clients: int
    seed: int
    threads: int = 1
    holdings: Sequence[Sequence[int]] = ()
    checkpoint: Path | None = None
    has_secret_noise: bool = False

    def alone(self, shard: Shard) -> Self:
        """A federation of one client, which holds these rows."""
        return replace(self, shards=[shard], numbers=[0], clients=1, holdings=())


class Client:
    """The base of a family's client class. The server can call what `operations` lists."""

    operations: ClassVar[Operations] = {}
    is_masked = False  # its sums must not leave without masks

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self.schema = cohort, cohort.schema

    def by_client(self, terms: Iterable[Any]) -> Terms:
        return zip(self.cohort.numbers, terms, strict=True)

    def own_model(self, client: int) -> Model | None:
        """The model that a client keeps for itself, if training is personal and it has one."""
        return None

    def personal_model(self, client: int) -> Arrays | None:
        """An operation of personal training, by which a study stores its models."""
        return model.arrays() if (model := self.own_model(client)) else None

    def sum_targets(self, centre: float) -> Terms:
        """An operation of training alone."""
        return moments(np.concatenate([own.train.target for own in self.cohort.shards]), centre)

    def state(self) -> Arrays:
        """All that outlasts a round, for a checkpoint."""
        return {}

    def resume(self, state: Arrays) -> None:
        """Take over a `state`."""

    def details(self) -> Details:
        """Facts for the run's record that only the client knows, such as its device."""
        return {}

    def close(self) -> None:
        """Release processes and threads."""


def moments(values: np.ndarray, centre: float) -> np.ndarray:
    """The number of values, and the sums of their distances from `centre` and of the squares."""
    distances = values - centre
    return np.array([len(values), distances.sum(), np.square(distances).sum()])


class Keys(Client):
    """The key exchange of secure aggregation."""

    operations: ClassVar[Operations] = {"public_key": "each", "use_keys": "nothing"}

    def __init__(self, cohort: Cohort) -> None:
        from fedtab.federation.masks import Masks  # plain runs don't load `cryptography`

        super().__init__(cohort)
        self.masks: Masks = Masks(cohort.numbers)

    def public_key(self, client: int) -> Message:
        return self.masks.public_key(client)

    def use_keys(self, public_keys: Sequence[Message]) -> None:
        self.masks.public_keys = np.stack(public_keys)


class Agent:
    """Answers the server's calls with the operations of one cohort's client objects.

    Where two objects have an operation of the same name, the later one answers.
    """

    def __init__(self, *parts: Client) -> None:
        self._cohort, self._parts = parts[0].cohort, parts
        self._keys = next((part for part in parts[::-1] if isinstance(part, Keys)), None)
        if self._keys is None and any(part.is_masked for part in parts):
            self._keys = Keys(self._cohort)
        self._last_masked_sum = 0
        self._operations = {
            name: (getattr(part, name), reply)
            for part in filter(None, (*parts, self._keys))
            for name, reply in part.operations.items()
        }

    def answer(self, request: Sequence[Message]) -> Message:
        """Make the calls of a `Remote` request. Return an error's kind or None, and the content."""
        try:
            *told, (kind, operation, arguments, *masking) = request
            for _, earlier, own_arguments in told:
                self.run(earlier, own_arguments)
            if kind == "sum" and self._operations.get(operation, (None, None))[1] == "packed sum":
                return None, self.packed(operation, arguments)
            if kind == "sum":
                return None, self.term(operation, arguments, *masking)
            return None, self.reply(operation, arguments, self._cohort.numbers[0])
        except tuple(ERRORS.values()) as error:
            return refusal(error)

    def run(self, operation: str, arguments: Arguments) -> None:
        self._method(operation, "nothing")(*arguments)

    def reply(self, operation: str, arguments: Arguments, client: int) -> Message:
        return self._method(operation, "each")(client, *arguments)

    def peek(self, operation: str, arguments: Arguments) -> Any:
        return self._method(operation, "rows")(*arguments)

    def term(
        self, operation: str, arguments: Arguments, masking: Message, out: np.ndarray | None = None
    ) -> Message:
        """The cohort's part of a sum. masking: the sum's number, and its members or None."""
        method = self._method(operation, "sum", "rounded sum")
        if self._keys is not None:
            is_rounded = self._operations[operation][1] == "rounded sum"
            return self._masked(self._keys.masks, method(*arguments), is_rounded, masking)
        terms = method(*arguments) if out is None else method(*arguments, out=out)
        if isinstance(terms, np.ndarray):
            return terms
        total: Any = None
        for _, term in terms:
            total = term if total is None else total + term
        return total

    def packed(self, operation: str, arguments: Arguments, out: np.ndarray | None = None) -> Any:
        if self._keys is not None:
            raise FedtabError(_UNMASKED)
        return self._method(operation, "packed sum")(*arguments, out=out)

    def close(self) -> None:
        for part in self._parts:
            part.close()

    def _masked(self, masks: "Masks", terms: Any, is_rounded: bool, masking: Message) -> Message:
        # The difference of two terms under the same masks would be plain to the server.
        if masking is None or masking[0] <= self._last_masked_sum:
            raise FedtabError(_UNMASKED)
        self._last_masked_sum, members = masking[0], masking[1] or range(self._cohort.clients)
        if isinstance(terms, np.ndarray):
            if len(self._cohort.numbers) == self._cohort.clients > 1:
                words, form = encode(terms, len(members) if is_rounded else None)
                return pack(words, terms, is_rounded), form  # all masks cancel
            (only,) = self._cohort.numbers
            terms = [(only, terms)]
        total: Any = 0
        for client, term in terms:
            words, form = encode(term, len(members) if is_rounded else None)
            masks.apply(words, self._last_masked_sum, members, members.index(client))
            total += words
        return pack(total, term, is_rounded), form

    def _method(self, operation: str, *replies: Reply) -> Any:
        method, reply = self._operations.get(operation, (None, None))
        if reply not in replies:
            raise FedtabError(
                f"This client has no operation `{operation}` whose reply is '{replies[0]}'."
            )
        return method


def refusal(error: Exception) -> Message:
    """The reply that makes `Remote` raise this error."""
    return next(name for name, kind in ERRORS.items() if isinstance(error, kind)), str(error)


def in_process(*parts: Client) -> InProcess:
    """A server's handle on client objects that hold every client."""
    cohort = parts[0].cohort
    return InProcess(Agent(*parts), cohort.clients, host=0 if cohort.holdings else None)
