"""Handing assignments to real sites."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fedtab.data.shards import Shards
from fedtab.federation.clients import Clients
from fedtab.files import sha256
from fedtab.registry import FEWEST_TO_MASK
from fedtab.runs.client.site import Assignment
from fedtab.runs.launch import Launcher, T
from fedtab.settings.base import ModelSettings
from fedtab.settings.nets import uses_masks
from fedtab.sites.coordinator import SiteClients, Sites, say_in_job
from fedtab.sites.tables import split_rows


class SiteLauncher(Launcher):
    def __init__(self, shards: Shards, folder: Path, threads: int) -> None:
        super().__init__(shards, "sites", threads)
        self._origin = shards.manifest["origin"]
        names = [entry["name"] for entry in self._origin["federation"]["sites"]]
        self._sites = self.enter_context(Sites(folder, names, say_in_job))

    def persist(self, work: Callable[[], T]) -> T:
        return self._sites.persist(work)

    def masks_all_sums(self, settings: ModelSettings) -> bool:
        """Where the setting doesn't apply, as for SOLO, there are still sums of scores."""
        if self.shards.holdings:
            return False
        is_void = "secure_aggregation" in settings.without_effect() or not hasattr(
            settings, "secure_aggregation"
        )
        return uses_masks(settings) or (is_void and len(self._sites.names) >= FEWEST_TO_MASK)

    @contextmanager
    def assigned(self, assignment: Assignment) -> Iterator[Clients]:
        sites, own_file = self._sites, assignment["algorithm_file"]
        split_rows(sites, self.shards.manifest["schema"], self._origin, assignment["seed"])
        # A site has its own copy of an algorithm, and its own places for all files.
        named = {
            "algorithm_file": own_file and sha256(Path(own_file)),
            "checkpoint": Path(assignment["checkpoint"]).name,
            "settings": {k: v for k, v in assignment["settings"].items() if k != "device"},
        }
        sites.ask("assign", {**assignment, **named})
        yield SiteClients(sites.connections)
        sites.ask("finish")  # not after an error, since the next attempt needs the checkpoints
