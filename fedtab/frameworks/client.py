"""What stands for the clients while a framework runs its own. It exists in a simulation only."""

from importlib import import_module
from pathlib import Path
from typing import ClassVar

from fedtab.federation.client import Client, Cohort, Operations
from fedtab.runs.server.fitting import Fit
from fedtab.settings.base import ModelSettings
from fedtab.settings.learners import framework_sides


class Host(Client):
    operations: ClassVar[Operations] = {"fit_on_framework": "rows"}

    def __init__(self, cohort: Cohort, settings: ModelSettings) -> None:
        super().__init__(cohort)
        self._settings = settings

    def fit_on_framework(self, folder: Path) -> Fit:
        kind = import_module(framework_sides(self._settings).server).RUN
        run = kind(self.cohort, self._settings, folder)
        return run.replay(run.project.run())


def start(cohort: Cohort, settings: ModelSettings) -> Host:
    return Host(cohort, settings)
