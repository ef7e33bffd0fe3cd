"""The client objects of a run: the model's own, its checkpoints and its scoring."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import ClassVar

from fedtab.federation.client import Client, Cohort, Operations, Shard, in_process
from fedtab.federation.learner import Details, Federation
from fedtab.memory import peak_mb
from fedtab.runs.arrays import read_arrays, read_if_whole, write_arrays
from fedtab.runs.client.jackknife import Jackknife
from fedtab.runs.client.scoring import Scorer
from fedtab.runs.client.serving import serving_parts
from fedtab.runs.client.site import Assignment, Site
from fedtab.runs.server.fitting import Fit, Fitter
from fedtab.settings.learners import family_sides, training_sides
from fedtab.settings.models import model_settings


class Keeper(Client):
    """Keeps a client object's checkpoints, and reports its details.

    The first client of a cohort answers for all of them.
    """

    operations: ClassVar[Operations] = {
        "save_checkpoint": "each",
        "drop_other_checkpoints": "nothing",
        "has_checkpoint": "each",
        "resume_checkpoint": "nothing",
        "report_details": "each",
    }

    def __init__(self, trainer: Client, has_own_process: bool = False) -> None:
        super().__init__(trainer.cohort)
        self._trainer, self._has_own_process = trainer, has_own_process
        self._first, self._saved = self.cohort.numbers[0], set[int]()

    def save_checkpoint(self, client: int, number: int) -> bool:
        """Return whether there was anything to save."""
        if client != self._first or not (state := self._trainer.state()):
            return False
        write_arrays(self._path(number), state)
        self._saved.add(number)
        return True

    def drop_other_checkpoints(self, number: int) -> None:
        for other in self._saved - {number}:
            self._path(other).unlink(missing_ok=True)
        self._saved &= {number}

    def has_checkpoint(self, client: int, number: int) -> bool:
        return read_if_whole(self._path(number)) is not None

    def resume_checkpoint(self, number: int) -> None:
        self._trainer.resume(read_arrays(self._path(number)))
        self._saved.add(number)

    def report_details(self, client: int) -> Details:
        details = self._trainer.details() if client == self._first else {}
        if self._has_own_process:
            return details | {"worker_peak_mb": details.get("worker_peak_mb", 0) + peak_mb()}
        return details

    def _path(self, number: int) -> Path:
        clients = f"{self._first}-{self.cohort.numbers[-1]}"
        return Path(f"{self.cohort.checkpoint}-clients{clients}-round{number}.npz")


def parts(site: Site, cohort: Cohort, assignment: Assignment) -> list[Client]:
    own_file = Path(name) if (name := assignment["algorithm_file"]) else None
    settings = model_settings(assignment["type"], assignment["settings"], own_file)
    module = training_sides(settings, bool(cohort.holdings)).client
    trainer: Client = import_module(module).start(cohort, settings)
    serving, *joint = serving_parts(cohort, settings)
    keeper = Keeper(trainer, has_own_process=not site.is_simulated)
    scorer = Scorer(serving, site.read_test)
    return [trainer, keeper, scorer, Jackknife(scorer), serving, *joint]


def fit_alone(fitter: Fitter, cohort: Cohort, shard: Shard) -> Fit:
    """Train on these rows as a federation of one, which is its own server."""
    sides = family_sides(fitter.settings)
    alone = replace(cohort.alone(shard), checkpoint=fitter.checkpoint)
    trainer = import_module(sides.client).start(alone, fitter.settings)
    itself = in_process(trainer, Keeper(trainer))
    try:
        return fitter.lead(
            Federation(alone.schema, itself, alone.seed, alone.threads), sides.server
        )
    finally:
        itself.close()
