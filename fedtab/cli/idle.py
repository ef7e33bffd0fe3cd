"""Seeing that a study has nothing left to do, which is much quicker than starting Snakemake."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from fedtab.cli import messages
from fedtab.jobs.digest import save_notes
from fedtab.jobs.snakemake import goes_by_files_alone
from fedtab.study.plan import Plan
from fedtab.study.reading import read_site
from fedtab.study.step import Step
from fedtab.study.study import read_study

NOTHING_TO_DO = "Nothing to be done (all requested files are present and up to date)."


def targets(plan: Plan) -> list[Step]:
    """Runs are named too: Snakemake would not miss a deleted record behind a finished table."""
    return [*plan.runs, *plan.products.values()]


def say_if_idle(studies: Sequence[Path], arguments: Sequence[str]) -> list[str]:
    """What `fedtab run` says instead of starting Snakemake. In any doubt, this is empty."""
    if not goes_by_files_alone(arguments):
        return []
    plan = Plan(read_study(*studies), keep_outdated=True)
    # Real sites must be asked whether their files have changed.
    if any(dataset.federation for dataset in plan.study.datasets.values()) or not is_idle(plan):
        return []
    read_site()  # for its errors
    save_notes()
    return list(dict.fromkeys([*messages.opening(plan), NOTHING_TO_DO, *messages.success(plan)]))


def is_idle(plan: Plan) -> bool:
    if not Path(plan.root, "report.html").exists() or not all(s.is_done for s in targets(plan)):
        return False

    @cache
    def date(path: str) -> int:
        return Path(path).stat().st_mtime_ns

    def is_newer_than(step: Step, source: Step) -> bool:
        return min(map(date, step.outputs)) >= max(map(date, source.outputs))

    # Unlike runs, tables and figures follow the dates of their sources.
    return all(
        source.is_done and is_newer_than(product, source)
        for product in plan.products.values()
        for source in product.sources
    )
