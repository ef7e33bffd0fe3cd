"""Server code: taking a federation through its rounds, from a checkpoint if there is one."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from fedtab.federation.clients import Clients
from fedtab.federation.learner import (
    Coefficient,
    Details,
    Federation,
    Learner,
    Model,
    PersonalModels,
    joined_details,
)
from fedtab.federation.rounds import Progress, run_rounds
from fedtab.registry import role_of
from fedtab.runs.checkpoint import Checkpoint
from fedtab.settings.base import ModelSettings
from fedtab.settings.learners import training_sides

# By the number of terms in a sum.
_WEAK_MASKS = {
    1: "Secure aggregation hides nothing here: a sum over one client is that client's message.",
    2: "With secure aggregation over two clients, either can work out the other's message from a "
    "sum that it learns.",
}


@dataclass(frozen=True)
class Fit:
    model: Model | PersonalModels | None  # None if the first round diverged
    progress: Progress
    details: Details
    # For the record's costs. None marks one as unknown.
    messages: Mapping[str, float | None] = field(default_factory=dict)
    coefficients: list[Coefficient] = field(default_factory=list)


@dataclass(frozen=True)
class Fitter:
    """checkpoint: see `checkpoint_prefix`. watch: sees each round, and may raise to end them.

    arguments: further ones for the server's `start`, such as a blend's members.
    """

    settings: ModelSettings
    checkpoint: Path
    watch: Callable[[Progress], None] = lambda progress: None
    arguments: tuple[object, ...] = ()

    def fit(self, federation: Federation) -> Fit:
        if role_of(self.settings.algorithm).is_pooled:
            return federation.clients.peek("fit_pooled", self)
        return self.lead(
            federation, training_sides(self.settings, bool(federation.holdings)).server
        )

    def lead(self, federation: Federation, server: str) -> Fit:
        """Run the rounds of the learner that this module starts."""
        clients, start = federation.clients, import_module(server).start
        started = time.perf_counter()
        learner: Learner = start(federation, self.settings, *self.arguments)
        with closing(learner):
            untimed = _clients_details(clients).get("untimed_seconds", 0)
            setup, traffic = time.perf_counter() - started - untimed, clients.traffic
            before_rounds = {
                "setup_messages": traffic.messages,
                "setup_round_trips": traffic.round_trips,
                "setup_bytes": traffic.bytes_up + traffic.bytes_down,
            }
            checkpoint = Checkpoint(self.checkpoint, learner, clients)
            progress = checkpoint.resume() or Progress(seconds=setup)

            def after_round(progress: Progress) -> None:
                checkpoint.save_if_due(progress)
                self.watch(progress)

            run_rounds(learner, clients, self.settings.schedule(), progress, after_round)
            model = learner.model() if progress.best_round else None
            coefficients = learner.coefficients() if model else []
            details = joined_details(_clients_details(clients), learner.details())
        terms = details.get("participants", clients.count)
        if clients.is_masked and terms in _WEAK_MASKS:
            details = joined_details(details, {"warnings": [_WEAK_MASKS[terms]]})
        messages = clients.traffic.message_counts() | before_rounds
        if not clients.is_simulated:
            messages["wire_bytes"] = clients.traffic.wire_bytes
        return Fit(model, progress, details, messages, coefficients)


def _clients_details(clients: Clients) -> Details:
    with clients.uncounted():
        parts: list[Details] = clients.gather("report_details")
    details = joined_details(*parts)
    if "worker_peak_mb" in details:
        details["worker_peak_mb"] = sum(part.get("worker_peak_mb", 0) for part in parts)
    if "batch_size" in details:  # clients that train alone choose their own
        details["batch_size"] = max(part.get("batch_size", 0) for part in parts)
    return details
