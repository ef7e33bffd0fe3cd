"""Writing the folder that trains a model on a framework without fedtab, and running it."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from fedtab.errors import FedtabError, ImpossibleError
from fedtab.federation.client import Cohort
from fedtab.federation.learner import Arrays, Details, Model
from fedtab.federation.rounds import Progress
from fedtab.files import write_json, write_text
from fedtab.frameworks import app, processes
from fedtab.frameworks.adapters import Adapter
from fedtab.frameworks.app.project import free_port
from fedtab.frameworks.environments import python_of, requirements, versions
from fedtab.frameworks.processes import Meter
from fedtab.frameworks.relay import counting
from fedtab.registry import MAX_PROCESSES
from fedtab.runs.server.fitting import Fit
from fedtab.settings.frameworks import FRAMEWORKS

_README = """\
# A project for {label}

This folder trains one model on {label}, with all clients on this machine. It does not need fedtab.

```sh
python3 -m venv .venv
.venv/bin/pip install -r requirements.txt
.venv/bin/python -m app.on_{name}
```

| Path | Content |
|---|---|
| `config.json` | The settings. Those under `options` are in {label}'s own terms. |
| `app/` | The code, which starts in `on_{name}.py`. |
| `data/` | **Each client's training rows**, encoded as the model's inputs. Treat them as you treat the table. |
| `output/` | The trained model, and the files that {label} itself reads and writes. |
"""  # noqa: E501
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Project:
    """name: the framework's."""

    name: str
    folder: Path
    cohort: Cohort
    rounds: int

    @property
    def adapter(self) -> Adapter:
        return import_module(f"fedtab.frameworks.adapters.{self.name}").ADAPTER

    @property
    def output(self) -> Path:
        return self.folder / "output"

    def write(self, rows: Sequence[Arrays], config: Mapping[str, Any]) -> None:
        """rows: those of each client. config: its `options`, and what a network adds."""
        framework, cohort, folder = FRAMEWORKS[self.name], self.cohort, self.folder
        if framework.has_processes and len(rows) > MAX_PROCESSES:
            raise ImpossibleError(
                f"`framework: {self.name}` starts at most {MAX_PROCESSES} clients, not {len(rows)}"
            )
        for part in ("app", "data"):
            (folder / part).mkdir(parents=True)
        for path in Path(app.__file__).parent.glob("*.py"):
            is_shared = path.stem in ("__init__", "project")
            if is_shared or self.name in path.stem or path.stem in config:
                shutil.copyfile(path, folder / "app" / path.name)
        for client, arrays in enumerate(rows):
            np.savez_compressed(folder / "data" / f"{client}.npz", allow_pickle=False, **arrays)
        general = {
            "rounds": self.rounds,
            "clients": len(rows),
            "is_vertical": bool(cohort.holdings),
            "threads": cohort.threads,
            "seed": cohort.seed,
        }
        write_json(folder / "config.json", {**general, **config})
        shutil.copyfile(requirements(self.name), folder / "requirements.txt")
        write_text(folder / "README.md", _README.format(label=framework.label, name=self.name))

    def run(self, link: Mapping[str, str] | None = None, meter: Meter | None = None) -> Meter:
        """link: the variables of a link to use in place of the usual, counted one."""
        framework, meter = FRAMEWORKS[self.name], meter or Meter()
        variables = {
            **dict.fromkeys(_THREADS, str(self.cohort.threads)),
            **(link or {}),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        with ExitStack() as stack:
            if framework.has_transport and link is None:
                dialled = stack.enter_context(counting(port := free_port(), meter.sent))
                variables |= {"FEDTAB_SERVER_PORT": str(port), "FEDTAB_DIALLED_PORT": str(dialled)}
            try:
                command = python_of(self.name), "-m", f"app.on_{self.name}"
                processes.run(command, self.folder, variables, meter)
            except processes.FailedError as failure:
                raise FedtabError(
                    f"{framework.label} ended with {failure}. Its project is in {self.folder}."
                ) from failure
        if not {0, self.rounds} <= meter.laps.keys():
            raise FedtabError(f"{framework.label} ended before round {self.rounds}.")
        return meter

    def fit(self, model: Model | None, progress: Progress, details: Details, meter: Meter) -> Fit:
        """What replaying the rounds gave, with the framework's costs in place of the replay's."""
        told = sorted(meter.laps)
        totals = np.maximum.accumulate([meter.laps[number] for number in told]) - meter.laps[0]
        history = []
        for line in progress.history:  # a round that it did not tell of takes the mean time
            seconds, _, up, down = (np.interp(line.round, told, own).item() for own in totals.T)
            history.append(replace(line, seconds=seconds, bytes_up=int(up), bytes_down=int(down)))
        costs: dict[str, float | None] = {
            "peak_mb": round(meter.peak_mb, 1),
            "startup_seconds": round(meter.laps[0].seconds, 2),
        }
        framework = FRAMEWORKS[self.name]
        if not framework.has_transport:
            costs |= {"bytes_up": None, "bytes_down": None}
        own: Details = {"framework": self.name, "framework_versions": versions(self.name)}
        progress = replace(progress, history=history, seconds=history[-1].seconds)
        return Fit(model, progress, details | own, costs)
