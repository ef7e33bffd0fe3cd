"""What a study says before and after its jobs."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fedtab.jobs.script import DISK_FULL, ERROR_MARK
from fedtab.report import ANSWER
from fedtab.runs.record import LEARNED_NOTHING, read_record
from fedtab.study.plan import Plan
from fedtab.study.step import Step

MOST_LISTED = 20
NO_MESSAGE = "The job ended without a message. It was killed, or ran out of memory or time."


def opening(plan: Plan) -> list[str]:
    done = sum(run.is_done for run in plan.runs)
    name, left = plan.study.settings.name, len(plan.runs) - done
    lines = [f"Study {name}: {done} runs done, {left} left. Results: {Path(plan.root).absolute()}"]
    return [*lines, *plan.study.notices, *incomplete(plan), *outdated(plan, MOST_LISTED)]


def incomplete(plan: Plan) -> list[str]:
    flaws = [run.flaw for run in plan.runs if run.flaw]
    heading = "These runs are incomplete, and `fedtab run` trains them again:"
    return [heading, *_some(flaws, MOST_LISTED, "`fedtab plan` marks each")] if flaws else []


def outdated(plan: Plan, most: int) -> list[str]:
    kept = [str(Path(run.output).parent) for run in plan.runs if run.is_kept_outdated]
    if not kept:
        return []
    return [
        f"{len(kept)} finished runs are out of date, because fedtab has changed since they ran.",
        *(_some(kept, most, "`fedtab plan` marks each") if most else ()),
        "They are kept. Add --replace-outdated to retrain them, or --touch to accept them.",
    ]


def success(plan: Plan) -> list[str]:
    root = Path(plan.root)
    records = [read_record(Path(run.output).parent) for run in plan.runs if run.is_done]
    statuses = Counter(record.status for record in records)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items()) or "none"
    warnings = dict.fromkeys(w for record in records for w in record.details.get("warnings", ()))
    if hollow := sum(record.status == "ok" and record.learned_nothing for record in records):
        warnings = {f"{hollow} of the runs learned nothing: {LEARNED_NOTHING}.": None, **warnings}
    is_complete = all(step.is_done for step in plan.products.values())
    made = ("report.html", "metrics.csv", "tables", "figures") if is_complete else ()
    return [
        "",
        f"Of {len(plan.runs)} runs: {counts}.",
        *_some([f"Warning: {warning}" for warning in warnings], MOST_LISTED, "see the report"),
        *(_answer(root) if is_complete else ()),
        f"Results are in {root.absolute()}",
        *(f"  {root / name}" for name in made),
        *stale_products(plan),
        *outdated(plan, MOST_LISTED),
        *filter(None, [plan.study.settings.description.strip()]),
    ]


def _answer(root: Path) -> list[str]:
    """As the page's job wrote it."""
    path = root / ANSWER
    return ["", *path.read_text(encoding="utf-8").splitlines(), ""] if path.is_file() else []


def stale_products(plan: Plan) -> list[str]:
    stale = [step.output for step in plan.products.values() if step.is_stale]
    heading = "These show earlier results until the whole study has run:"
    return [heading, *_some(stale, 3, "tables and figures")] if stale else []


def failures(failed: Sequence[Step]) -> list[str]:
    entries = [f"{step.output}\n    {cause_of(step)}\n    log: {step.log}" for step in failed]
    heading = f"{len(failed)} of the jobs failed:"
    return ["", heading, *_some(entries, MOST_LISTED, "see the logs")] if failed else []


def cause_of(step: Step) -> str:
    last_line = Path(step.log).read_text(errors="replace").rstrip().rpartition("\n")[2]
    if last_line.startswith(ERROR_MARK):
        return last_line.removeprefix(ERROR_MARK)
    return DISK_FULL if has_no_space() else NO_MESSAGE


def has_no_space() -> bool:
    return shutil.disk_usage(".").free < 2**20


def _some(entries: Sequence[str], most: int, where_else: str) -> list[str]:
    lines = [f"  {entry}" for entry in entries[:most]]
    rest = len(entries) - len(lines)
    return [*lines, f"  and {rest} more ({where_else})"] if rest else lines
