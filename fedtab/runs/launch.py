"""Starting a partition's clients, in this process or in one each. Here the two sides meet."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import cached_property
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeVar

from fedtab.data.shards import Shards
from fedtab.errors import FedtabError, ImpossibleError
from fedtab.federation.client import in_process
from fedtab.federation.clients import ERRORS, Clients, Remote
from fedtab.federation.learner import Federation
from fedtab.federation.messages import Message
from fedtab.federation.prepared import Prepared
from fedtab.federation.processes import ChildProcess
from fedtab.registry import MAX_PROCESSES, SITE_LAUNCHER, role_of
from fedtab.runs.client import site, training
from fedtab.runs.client.site import Assignment, Site, reuses_data
from fedtab.runs.server.fitting import Fitter
from fedtab.settings.base import ModelSettings, Transport
from fedtab.settings.learners import training_obstacle
from fedtab.settings.models import model_settings
from fedtab.settings.nets import uses_masks

T = TypeVar("T")
TRAINING = f"{training.__name__}:parts"


def launcher_for(
    shards: Shards, transport: Any, threads: int = 1, federation: Path | None = None
) -> "Launcher":
    """federation: the coordinator's folder, if the rows are at real sites."""
    if "federation" not in shards.manifest["origin"]:
        return Launcher(shards, transport, threads)
    if federation is None:
        raise FedtabError(
            f"The rows of {shards.folder} are at real sites. Name their `federation`."
        )
    return import_module(SITE_LAUNCHER).SiteLauncher(shards, federation, threads)


class Launcher(ExitStack):
    """The clients read their rows once, and serve one federation after another until the exit."""

    def __init__(
        self, shards: Shards, transport: Transport | Literal["sites"], threads: int = 1
    ) -> None:
        super().__init__()
        self.shards, self.transport, self.threads = shards, transport, threads
        self.uses_all_rows = False
        self._prepared = Prepared()

    def persist(self, work: Callable[[], T]) -> T:
        """Do some work with the clients. Real sites do it again if a link breaks."""
        return work()

    @contextmanager
    def training(
        self,
        model_type: str,
        values: dict[str, Any],
        seed: int,
        checkpoint: Path,
        algorithm_file: Path | None = None,
        run: str = "",
    ) -> Iterator[tuple[Fitter, Federation]]:
        """Both sides of one training. Raise `ImpossibleError` if the partition rules it out."""
        settings = model_settings(model_type, values, algorithm_file)
        is_vertical, is_weighted = bool(self.shards.holdings), bool(self.shards.schema.weight)
        if reason := training_obstacle(settings, is_vertical, self.transport, is_weighted):
            raise ImpossibleError(reason)
        assignment = Assignment(
            work=TRAINING,
            type=model_type,
            settings=values,
            algorithm_file=str(algorithm_file) if algorithm_file else None,
            seed=seed,
            threads=self.threads,
            checkpoint=str(checkpoint),
            is_masked=self.masks_all_sums(settings),
            run=run,
        )
        if self.uses_all_rows:
            assignment["uses_all_rows"] = True
        # Training alone sends nothing that counts, and so no keys either.
        with self.federation(assignment, role_of(settings.algorithm).is_alone) as federation:
            yield Fitter(settings, checkpoint), federation

    def masks_all_sums(self, settings: ModelSettings) -> bool:
        """A simulation masks only those of training, to measure what that costs."""
        return self.transport != "simulation" and uses_masks(settings)

    @contextmanager
    def federation(self, assignment: Assignment, is_free: bool = False) -> Iterator[Federation]:
        shards, fewest_rows = self.shards, self.shards.manifest["origin"].get("fewest_rows", 0)
        with self.assigned(assignment) as clients:
            if assignment["is_masked"]:
                with clients.uncounted() if is_free else nullcontext():
                    clients.mask_sums()
            facts = assignment["seed"], self.threads, shards.holdings, fewest_rows
            self._prepared.is_kept = reuses_data(assignment)
            yield Federation(shards.schema, clients, *facts, self._prepared)

    @contextmanager
    def assigned(self, assignment: Assignment) -> Iterator[Clients]:
        clients: Clients
        if self.transport == "simulation":
            clients = in_process(*self._site.parts(assignment))
        else:
            _ask(self._processes, assignment)
            clients = Remote(self._processes, host=0 if self.shards.holdings else None)
        with closing(clients):
            yield clients

    @cached_property
    def _site(self) -> Site:
        return Site(self.shards, range(len(self.shards.manifest["clients"])), is_simulated=True)

    @cached_property
    def _processes(self) -> list[ChildProcess]:
        count = len(self.shards.manifest["clients"])
        if count > MAX_PROCESSES:
            raise ImpossibleError(
                f"`transport: processes` starts at most {MAX_PROCESSES} clients, not {count}"
            )
        folders = str(self.shards.folder), self.enter_context(TemporaryDirectory(prefix="fedtab-"))

        def start(name: str, *client: str) -> ChildProcess:
            return self.enter_context(closing(ChildProcess(name, site.__name__, *folders, *client)))

        with closing(start("The process that deals the test rows")) as dealer:
            _ask([dealer], {})
        return [start(f"Client {client}'s process", str(client)) for client in range(count)]


def _ask(processes: list[ChildProcess], request: Message) -> None:
    for process in processes:
        process.send(request)
    for error, content in [process.receive() for process in processes]:
        if error:
            raise ERRORS[error](content)
