"""What happens when a study's jobs have ended."""

from pathlib import Path

from fedtab.cli import messages
from fedtab.cli.partial import draw_partial, failed_since, mark_failed_runs, remove_partial
from fedtab.errors import FedtabError
from fedtab.job import DISK_FULL, is_disk_full
from fedtab.stamp import stamped_outputs, write_stamp
from fedtab.study.plan import Plan
from fedtab.study.products import SIBLINGS


def after_success(plan: Plan) -> list[str]:
    if all(step.is_done for step in (*plan.runs, *plan.products.values())):
        remove_partial(plan)
        _remove_former_products(plan)
    return messages.success(plan)


def _remove_former_products(plan: Plan) -> None:
    """Tables and figures of ours that the study no longer has would pass for current ones."""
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
        return [*lines, "The study stopped early. The same command goes on from here."]
    try:
        mark_failed_runs(plan, failed)
        if any(run.is_done for run in plan.runs):
            lines.append(f"What did finish is in {draw_partial(plan) / 'report.html'}")
    except (FedtabError, OSError) as error:
        cause = DISK_FULL if is_disk_full(error) else error
        lines.append(f"No report of what did finish could be drawn: {cause}")
    return [*lines, "Mend the cause and run the same command again; finished runs are kept."]


def accept_touched(plan: Plan, started: float) -> None:
    """Stamp the results that `--touch` has just declared to be up to date."""
    for step in plan:
        if Path(step.output).exists() and Path(step.output).stat().st_mtime >= started:
            write_stamp(Path(step.output), step.newest)
