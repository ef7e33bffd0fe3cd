"""What happens when a study's jobs have ended, and the partial report of an unfinished study."""

import shutil
from pathlib import Path

from fedtab.cli import messages
from fedtab.errors import FedtabError
from fedtab.files import write_text
from fedtab.jobs.script import DISK_FULL, INTERRUPTED, is_disk_full
from fedtab.jobs.stamps import stamped_outputs, write_stamp
from fedtab.runs.record import FAILURE
from fedtab.study.plan import Plan
from fedtab.study.products import SIBLINGS, product_steps
from fedtab.study.step import Step

STOPPED_EARLY = "The study stopped early. Run the same command to resume it."


def after_success(plan: Plan) -> list[str]:
    if all(step.is_done for step in (*plan.runs, *plan.products.values())):
        remove_partial(plan)
        _remove_former_products(plan)
    return messages.success(plan)


def _remove_former_products(plan: Plan) -> None:
    """Delete tables and figures that the study no longer makes, as they would seem current."""
    for folder in ("tables", "figures"):
        for output in stamped_outputs(Path(plan.root, folder)):
            if str(output) not in plan.products:
                for suffix in (output.suffix, *SIBLINGS[output.suffix]):
                    output.with_suffix(suffix).unlink(missing_ok=True)


def after_failure(plan: Plan, started: float) -> list[str]:
    failed = failed_since(plan, started)
    lines = [*messages.failures(failed), *messages.stale_products(plan)]
    if messages.has_no_space():
        return [*lines, DISK_FULL]
    if not failed:
        return [*lines, STOPPED_EARLY]
    try:
        mark_failed_runs(plan, failed)
        if any(run.is_done for run in plan.runs):
            lines.append(
                f"The report of the finished runs is in {draw_partial(plan) / 'report.html'}"
            )
    except (FedtabError, OSError) as error:
        cause = DISK_FULL if is_disk_full(error) else error
        lines.append(f"The report of the finished runs could not be made: {cause}")
    return [*lines, "Fix the cause and run the same command again; finished runs are kept."]


def accept_touched(plan: Plan, started: float) -> None:
    """Stamp the results that `--touch` has just declared to be up to date."""
    for step in plan:
        if Path(step.output).exists() and Path(step.output).stat().st_mtime >= started:
            write_stamp(Path(step.output), step.newest)


def failed_since(plan: Plan, started: float) -> list[Step]:
    """The steps that wrote a log after `started`, but no result, and not because of Ctrl-C."""
    return [
        step
        for step in plan
        if Path(step.log).exists()
        and Path(step.log).stat().st_mtime >= started
        and not Path(step.output).exists()
        and messages.cause_of(step) != INTERRUPTED
    ]


def mark_failed_runs(plan: Plan, failed: list[Step]) -> None:
    """Write the cause of a failure into the folder of each run that it affects."""
    # A preprocessing error may quote a cell. Reports get shared, so they point to the log instead.
    tables = {plan.data(name).output for name in plan.study.datasets}
    causes = {
        step.output: f"The data could not be read; {step.log} says why."
        if step.output in tables
        else messages.cause_of(step)
        for step in failed
    }
    for run in plan.runs:
        outputs = [path for step in run.lineage() for path in (step.output, *step.downloads)]
        cause = next((causes[path] for path in outputs if path in causes), None)
        if cause and not Path(run.output).exists():
            write_text(Path(run.output).with_name(FAILURE), cause + "\n")


def draw_partial(plan: Plan) -> Path:
    """Report on the runs finished so far, in a separate folder so that it does not look final."""
    from fedtab.report.products import make  # here, to keep the report out of planning

    remove_partial(plan)
    stale = [Path(run.output).parent for run in plan.runs if run.is_stale]
    for step in product_steps(plan.study, str(_partial_folder(plan)), plan.run):
        make(step.settings, Path(plan.root), Path(step.output), stale)
    return _partial_folder(plan)


def remove_partial(plan: Plan) -> None:
    shutil.rmtree(_partial_folder(plan), ignore_errors=True)


def _partial_folder(plan: Plan) -> Path:
    return Path(plan.root, "partial")
