"""Starting a partition's clients, in this process or in one each. Here the two sides meet."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fedtab.data.shards import Shards
from fedtab.errors import ImpossibleError
from fedtab.federation.client import in_process
from fedtab.federation.clients import ERRORS, Clients, Remote
from fedtab.federation.learner import Federation
from fedtab.federation.messages import Message
from fedtab.federation.processes import ChildProcess
from fedtab.registry import MAX_PROCESSES
from fedtab.runs.client import site, training
from fedtab.runs.client.site import Assignment, Site
from fedtab.runs.fitting import Fitter
from fedtab.settings.base import Transport
from fedtab.settings.learners import training_obstacle
from fedtab.settings.models import model_settings


class Launcher(ExitStack):
    """The clients read their rows once, and serve one federation after another until the exit."""

    def __init__(self, shards: Shards, transport: Transport, threads: int = 1) -> None:
        super().__init__()
        self.shards, self.transport, self.threads = shards, transport, threads

    @contextmanager
    def training(
        self,
        model_type: str,
        values: dict[str, Any],
        seed: int,
        checkpoint: Path,
        algorithm_file: Path | None = None,
    ) -> Iterator[tuple[Fitter, Federation]]:
        """Both sides of one training. Raise `ImpossibleError` if the partition rules it out."""
        settings = model_settings(model_type, values, algorithm_file)
        if reason := training_obstacle(settings, bool(self.shards.holdings), self.transport):
            raise ImpossibleError(reason)
        assignment = Assignment(
            work=f"{training.__name__}:parts",
            type=model_type,
            settings=values,
            algorithm_file=str(algorithm_file) if algorithm_file else None,
            seed=seed,
            threads=self.threads,
            checkpoint=str(checkpoint),
        )
        with self.federation(assignment) as federation:
            yield Fitter(settings, checkpoint), federation

    @contextmanager
    def federation(self, assignment: Assignment) -> Iterator[Federation]:
        shards, holdings = self.shards, self.shards.holdings
        clients: Clients
        if self.transport == "simulation":
            clients = in_process(*self._site.parts(assignment))
        else:
            _ask(self._processes, assignment)
            clients = Remote(self._processes, host=0 if holdings else None)
        with closing(clients):
            yield Federation(shards.schema, clients, assignment["seed"], self.threads, holdings)

    @cached_property
    def _site(self) -> Site:
        return Site(self.shards, range(len(self.shards.manifest["clients"])))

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
