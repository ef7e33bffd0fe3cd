"""Which runs are explained: a few for each data set and model, by one job for each family.

A job for each model would spend most of its time on importing libraries.
"""

from collections.abc import Callable

from fedtab.jobs.digest import code_digest
from fedtab.jobs.resources import Estimate
from fedtab.registry import MASKS_MODULE, SITE_LAUNCHER
from fedtab.runs.explanations import FOLDER
from fedtab.runs.grid import RunKey
from fedtab.settings.learners import predicting_modules
from fedtab.study.estimates import START_SECONDS, USUAL_SITES, Size
from fedtab.study.step import Step
from fedtab.study.study import Study

MOST_SEEDS = 3
SECONDS_PER_RUN = 20  # generous: most take under one


def explanation_steps(
    study: Study, run: Callable[[RunKey], Step], dataset: str | None = None
) -> list[Step]:
    """The explanation jobs of one data set, or of all."""
    jobs: dict[str, list[RunKey]] = {}
    for key in _chosen([key for key in study.runs if dataset in (None, key.dataset)]):
        family = study.models[key.model].family
        jobs.setdefault(f"{FOLDER}/{key.dataset}/{family}", []).append(key)
    return [_step(study, run, name, keys) for name, keys in jobs.items()]


def explaining(size: Size, step: Step) -> Estimate:
    seconds = START_SECONDS + len(step.settings["runs"]) * (SECONDS_PER_RUN + size.mb / 20)
    return Estimate(seconds, 600 + 3 * size.mb)


def _chosen(keys: list[RunKey]) -> list[RunKey]:
    """Each model's first seeds on one partition: the real sites, or else the study's first."""
    chosen: dict[tuple[str, str], list[RunKey]] = {}
    for key in sorted(keys, key=lambda key: key.clients != "sites"):
        seeds = chosen.setdefault((key.dataset, key.model), [])
        if not seeds or (len(seeds) < MOST_SEEDS and key._replace(seed=seeds[0].seed) == seeds[0]):
            seeds.append(key)
    return [key for seeds in chosen.values() for key in seeds]


def _step(study: Study, run: Callable[[RunKey], Step], name: str, keys: list[RunKey]) -> Step:
    runs = [run(key) for key in keys]
    folders = tuple(f"{study.root}/{key.shards}/" for key in keys)
    shards = {s.output: s for step in runs for s in step.sources if s.output.startswith(folders)}
    counts = (key.clients if isinstance(key.clients, int) else USUAL_SITES for key in keys)
    federation = study.datasets[keys[0].dataset].federation
    modules = {SITE_LAUNCHER} if federation else set()
    for key in keys:
        model, is_vertical = study.models[key.model], study.partitions[key.partition].is_vertical
        modules |= predicting_modules(model.settings, is_vertical) | model.member_modules()
        modules |= {MASKS_MODULE} if model.type == "tabnet" else set()
    return Step(
        output=f"{study.root}/{name}.json",
        log=f"{study.root}/logs/{name}.log",
        settings={"runs": {key.folder: key.shards for key in keys}},
        code=code_digest("explain", *sorted(modules)),
        context={"root": study.root, "clients": max(counts), "federation": federation},
        sources=(*runs, *shards.values()),
    )
