"""The jobs that let a threshold be chosen for runs that were kept from release 0.2.0 or earlier.

Later runs store their validation scores themselves, so most studies have no such job.
"""

from collections.abc import Callable
from pathlib import Path

from fedtab.jobs.digest import code_digest
from fedtab.runs.grid import RunKey
from fedtab.runs.record import read_record
from fedtab.settings.learners import predicting_modules
from fedtab.study.step import Step
from fedtab.study.study import Study


def validation_steps(study: Study, run: Callable[[RunKey], Step]) -> list[Step]:
    """One for each data set and family of models, as for explanations."""
    rules = {name: study.decision_setting("threshold", name) for name in study.datasets}
    jobs: dict[str, list[RunKey]] = {}
    for key in study.runs:
        if isinstance(rules[key.dataset], dict | str) and _is_of_an_earlier_release(run(key)):
            name = f"validations/{key.dataset}/{study.models[key.model].family}"
            jobs.setdefault(name, []).append(key)
    return [_step(study, name, {key: run(key) for key in keys}) for name, keys in jobs.items()]


def _is_of_an_earlier_release(run: Step) -> bool:
    """By its record, as `--touch` gives it a new stamp. Later ones list their files."""
    record = read_record(Path(run.output).parent) if run.is_done else None
    return bool(record and record.scores and record.data.classes == 2 and not record.files)


def _step(study: Study, name: str, runs: dict[RunKey, Step]) -> Step:
    shards = {step.sources[0].output: step.sources[0] for step in runs.values()}
    modules = (predicting_modules(study.models[key.model].settings, False) for key in runs)
    return Step(
        output=f"{study.root}/{name}.json",
        log=f"{study.root}/logs/{name}.log",
        settings={"runs": {key.folder: key.shards for key in runs}},
        code=code_digest("validate", *sorted(set[str]().union(*modules))),
        context={"root": study.root},
        sources=(*runs.values(), *shards.values()),
    )
