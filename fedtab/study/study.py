"""A checked study: every name resolved and every run known, before any job starts."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from pathlib import Path
from typing import Any

from fedtab.errors import FedtabError, suggest
from fedtab.jobs.snakemake import merged_config
from fedtab.registry import FIGURES, MAX_PROCESSES
from fedtab.runs.grid import Grid, RunKey, runs_of
from fedtab.settings.decisions import DECISION_KEYS
from fedtab.settings.figures import FigureSettings
from fedtab.settings.study import Experiment, StudySettings
from fedtab.study.blends import with_members
from fedtab.study.datasets import StudyDataset, resolve_datasets
from fedtab.study.models import StudyModel, resolve_models
from fedtab.study.partitions import Partition, parse_partition, without_infeasible_runs
from fedtab.study.reading import checked, read_yaml
from fedtab.study.searches import search_notices
from fedtab.study.sites import adapted_to_sites, site_notices

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Study:
    """A study file with every name resolved.

    datasets, models, partitions: those in use, in the order in which experiments name them.
    tables: the experiments' runs, by the table that shows them.
    targets: the validation score to reach, for the tables that have their own.
    notices: what was left out, and why.
    """

    settings: StudySettings
    datasets: Mapping[str, StudyDataset]
    models: Mapping[str, StudyModel]
    partitions: Mapping[str, Partition]
    tables: Mapping[str, list[Grid]]
    targets: Mapping[str, float]
    notices: list[str]

    @property
    def root(self) -> str:
        return f"results/{self.settings.name}"

    @property
    def grids(self) -> list[Grid]:
        return [grid for grids in self.tables.values() for grid in grids]

    @cached_property
    def runs(self) -> list[RunKey]:
        return runs_of(self.grids)

    def decision_setting(self, key: str, dataset: str) -> Any:
        """One of the `DECISION_KEYS`: the data set's own, or else the study's."""
        own = self.datasets[dataset].settings
        is_own = key in own.model_fields_set or own.task == "regression"
        return getattr(own if is_own else self.settings, key)

    def figure_settings(self, kind: str, dataset: str) -> FigureSettings:
        changes = self.settings.figures or {}
        own = changes.get(f"{kind}-{dataset}") or {}
        return FigureSettings(**{**(changes.get(kind) or {}), **own})


def read_study(*paths: Path) -> Study:
    return load_study(reduce(merged_config, map(read_yaml, paths)), paths)


def load_study(content: Mapping[str, Any], files: Sequence[Path]) -> Study:
    """Check `content`, which came from `files`. Paths in it are relative to the last of them."""
    try:
        return _resolve(checked(StudySettings, content), files[-1].parent)
    except FedtabError as error:
        raise FedtabError(f"In {', '.join(map(str, files))}:\n{error}") from error


def _resolve(settings: StudySettings, base: Path) -> Study:
    datasets = resolve_datasets(settings.datasets or {}, base)
    models = resolve_models(settings.models or {}, settings.device, base)
    for model in models.values():
        name = model.sweep.of if model.sweep else model.name
        _check_names(model.per_dataset, datasets, f"models.{name}.per_dataset")
    used = {
        name: datasets[name]
        for e in settings.experiments
        for name in e.datasets
        if name in datasets
    }
    models = {name: with_members(model, models) for name, model in models.items()}
    models = {name: adapted_to_sites(model, used) for name, model in models.items()}
    experiments = [_with_sweeps(experiment, models) for experiment in settings.experiments]
    _check_size(experiments, settings.seeds)
    if settings.transport == "processes":
        _check_processes(experiments)
    swept = [model.sweep.of for model in models.values() if model.sweep]
    _check_figures(settings.figures or {}, datasets)
    partitions: dict[str, Partition] = {}
    tables: dict[str, list[Grid]] = {}
    targets: dict[str, float] = {}
    notices: list[str] = []
    for index, experiment in enumerate(experiments):
        place = f"experiments[{index}]"
        _check_names(experiment.datasets, datasets, f"{place}.datasets")
        if "blend" in experiment.models and "blend" not in models:
            raise FedtabError(
                f"{place}.models: 'blend' needs members. Under `models`, write for example "
                "`blend: {members: [gbdt, glm]}`."
            )
        _check_names(experiment.models, dict.fromkeys([*models, *swept]), f"{place}.models")
        try:
            partitions |= {name: parse_partition(name) for name in experiment.partitions}
        except FedtabError as error:
            raise FedtabError(f"{place}.partitions: {error}") from error
        axes: Any = [tuple(dict.fromkeys(axis)) for axis in _axes(experiment, settings.seeds)]
        grid, left_out = without_infeasible_runs(
            Grid(*axes), datasets, partitions, models, settings.transport
        )
        notices += left_out
        if any(grid):
            table = experiment.table or experiment.name or f"experiment-{index + 1}"
            tables.setdefault(table, []).append(grid)
            if (target := experiment.target_score) and targets.setdefault(table, target) != target:
                raise FedtabError(
                    f"{place}.target_score: another experiment has already given table '{table}' "
                    "a different one."
                )
    notices = list(dict.fromkeys(notices))
    if not tables:
        raise FedtabError(" ".join(["No run is possible.", *notices]))
    for table, target in targets.items():
        tasks = {datasets[name].settings.task for grid in tables[table] for name in grid.datasets}
        _check_target(table, target, tasks)
    grids = [grid for shared in tables.values() for grid in shared]
    datasets = {key.dataset: datasets[key.dataset] for grid in grids for key in grid}
    models = {name: models[name] for grid in grids for name in grid.models}
    _check_labels(models.values())
    for dataset in datasets.values():
        dataset.spec()  # reads the user's files, so that a wrong path stops the study here
    notices += [*search_notices(models, runs_of(grids)), *site_notices(datasets)]
    notices += [notice for dataset in datasets.values() for notice in dataset.notices]
    if all(dataset.settings.task == "regression" for dataset in datasets.values()):
        idle = (key for key in DECISION_KEYS if getattr(settings, key))
        notices += [f"`{key}` is not used, because every task is a regression." for key in idle]
    return Study(settings, datasets, models, partitions, tables, targets, notices)


def _with_sweeps(experiment: Experiment, models: Mapping[str, StudyModel]) -> Experiment:
    """Replace each swept model with the models of its sweep, and add a blend's members."""
    names = []
    for name in experiment.models:
        names += [m.name for m in models.values() if m.sweep and m.sweep.of == name] or [name]
    blends = [models[name] for name in names if name in models]
    names += [m.name for blend in blends for m in blend.members if m.name not in names]
    return experiment.model_copy(update={"models": tuple(names)})


def _axes(experiment: Experiment, seeds: Sequence[int]) -> tuple[Sequence[Any], ...]:
    seeds = experiment.seeds or seeds
    return experiment.datasets, experiment.partitions, experiment.clients, experiment.models, seeds


def _check_size(experiments: Sequence[Experiment], seeds: Sequence[int]) -> None:
    runs = sum(math.prod(map(len, _axes(e, seeds))) for e in experiments)
    if runs > MAX_RUNS:
        raise FedtabError(f"The experiments make {runs:,} runs; the limit is {MAX_RUNS:,}.")


def _check_processes(experiments: Sequence[Experiment]) -> None:
    for index, experiment in enumerate(experiments):
        for count in experiment.clients:
            if isinstance(count, int) and count > MAX_PROCESSES:
                raise FedtabError(
                    f"experiments[{index}].clients: {count} is too many for "
                    f"`transport: processes`, which starts at most {MAX_PROCESSES}."
                )


def _check_target(table: str, target: float, tasks: Collection[str]) -> None:
    if "classification" in tasks and (target > 1 or len(tasks) > 1):
        raise FedtabError(
            f"The target_score of '{table}' is {target:g}. Give an accuracy from 0 to 1 if all its "
            "data sets are classifications, or an MSE if all are regressions."
        )


def _check_names(names: Iterable[str], known: Collection[str], place: str) -> None:
    for name in names:
        if name not in known:
            raise FedtabError(f"{place}: '{name}' is unknown. {suggest(name, known)}")


def _check_labels(models: Iterable[StudyModel]) -> None:
    first: dict[str, StudyModel] = {}
    for model in models:
        other = first.setdefault(model.label, model)
        if other is not model and (model.own_label or other.own_label):
            raise FedtabError(
                f"models.{(model if model.own_label else other).name}.label: {other.name} and "
                f"{model.name} would both be shown as '{model.label}'. Give each its own label."
            )


def _check_figures(changes: Mapping[str, Any], datasets: Collection[str]) -> None:
    single = (f"{kind}-{dataset}" for kind, dataset in product(FIGURES, datasets))
    _check_names(changes, [*FIGURES, *single], "figures")
    for name, given in changes.items():
        checked(FigureSettings, given or {}, f"figures.{name}")
