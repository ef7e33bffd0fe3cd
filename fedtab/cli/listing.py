"""`fedtab plan`: every search and run with its state and a rough cost."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from fedtab.cli.messages import incomplete, outdated
from fedtab.jobs.resources import Estimate
from fedtab.runs.record import FAILURE, read_record
from fedtab.study.plan import Plan, Work, work_left
from fedtab.study.step import Step

KEY = ("dataset", "partition", "clients", "model", "seed")


def list_plan(plan: Plan) -> list[str]:
    study, work = plan.study, work_left(plan)
    rows: list[Sequence[str]] = [(*KEY, "state", "estimate")]
    states, skipped = Counter[str](), []
    for key, run in zip(study.runs, plan.runs, strict=True):
        state, reason = _state(run)
        states[state] += 1
        if state == "skipped":
            skipped.append(f"Skipped {key.partition} on {key.dataset}: {reason}.")
        time = _duration(work.runs[key].seconds) if key in work.runs else ""
        rows.append((*map(str, key), state, time))
    counts = ", ".join(f"{count} {state}" for state, count in states.items())
    return [
        *_searches(plan, work),
        *_aligned(rows),
        "",
        *study.notices,
        *dict.fromkeys(skipped),
        *incomplete(plan),
        *outdated(plan, most=0),
        f"Study {study.settings.name}, in {plan.root}: {len(plan.runs)} runs ({counts}).",
        *_cost(work),
    ]


def _searches(plan: Plan, work: Work) -> list[str]:
    rows: list[Sequence[str]] = [(*KEY, "trials", "state", "estimate")]
    for key, step in plan.searches.items():
        search = plan.study.models[key.model].on(key.dataset).search
        if key in work.searches:
            state = "changed" if step.is_stale else "to do"
        elif step.is_done:
            state = "out of date" if step.is_kept_outdated else "done"
        else:
            state = "not needed"  # deleted after its runs had finished
        time = _duration(work.searches[key].seconds) if key in work.searches else ""
        trials = search.most_trials if search else 0
        rows.append((*map(str, key), str(trials), state, time))
    return ["Searches", *_aligned(rows), "", "Runs"] if plan.searches else []


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _state(run: Step) -> tuple[str, str]:
    folder = Path(run.output).parent
    if run.is_kept_outdated:
        return "out of date", ""
    if run.is_done:
        record = read_record(folder)
        return "done" if record.status == "ok" else record.status, record.reason
    if run.is_stale:
        return "incomplete" if run.flaw else "changed", ""
    return "failed" if (folder / FAILURE).exists() else "to do", ""


def _cost(work: Work) -> list[str]:
    if not work.runs:
        return ["Nothing is left to train."]
    jobs: dict[str, Collection[Estimate]] = {
        "searches": work.searches.values(),
        "runs": work.runs.values(),
        "other jobs": work.rest,
    }
    seconds = {name: sum(job.seconds for job in own) for name, own in jobs.items() if own}
    largest = max(job.mb for own in jobs.values() for job in own)
    return [
        f"Left to do: roughly {_duration(sum(seconds.values()))} on one CPU core, and up to "
        f"{largest / 1024:.1f} GB per job.",
        *(f"  {name}: {len(jobs[name])}, {_duration(time)}" for name, time in seconds.items()),
    ]


def _duration(seconds: float) -> str:
    for unit, length in (("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
