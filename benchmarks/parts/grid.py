"""The CPU-hours that `fedtab plan paper` gives, checked against timed jobs of that grid.

Each job has one point of its search. The large tables are cut to `MOST_ROWS`, and a job to the
rounds that are estimated to take `JOB_SECONDS`, as whole ones take up to hours. So this checks the
time of a round, and not when patience and pruning end a job. Reading and set-up are not counted.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks import markdown
from benchmarks.clock import MissingError
from benchmarks.training import time_rounds
from benchmarks.workbench import Workbench, prepare_run
from fedtab.layout import PRESETS
from fedtab.runs.grid import RunKey
from fedtab.study import estimates
from fedtab.study.plan import Plan, work_left
from fedtab.study.study import load_study, read_study
from fedtab.trees.forest.server import TREES_AT_ONCE

DATASETS = ("heart", "adult", "forest", "synthetic", "femnist")
MOST_ROWS = {"forest": 50_000, "synthetic": 50_000, "femnist": 12_518}
POINTS = {"femnist": 3}  # where most of the time goes; one elsewhere
JOB_SECONDS, MOST_HOURS = 2, 600


def run(bench: Workbench) -> Iterator[str]:
    yield "### The paper's grid"
    plan = Plan(read_study(PRESETS["paper"]))
    work, hours = work_left(plan), defaultdict[tuple[str, str], float](float)
    for key, job in (*work.searches.items(), *work.runs.items()):
        hours[key.dataset, key.model] += job.seconds / 3600
    planned = corrected = sum(hours.values()) + sum(job.seconds for job in work.rest) / 3600
    rows: list[list[object]] = []
    for (dataset, model), own in sorted(hours.items()):
        if dataset not in DATASETS:
            continue
        search = plan.study.models[model].on(dataset).search
        points = search.spread(POINTS.get(dataset, 1)) if search else [{}]
        try:
            jobs = [_job(bench, dataset, model, point) for point in points]
        except MissingError as reason:
            rows.append([dataset, model, f"missing: {reason}", "", "", "", f"{own:.1f}"])
            continue
        estimated, timed = map(mean, zip(*jobs, strict=True))
        corrected += own * (timed / estimated - 1)
        figures = f"{estimated:#.3g}", f"{timed:#.3g}", f"{timed / estimated:.2f}", f"{own:.1f}"
        rows.append([dataset, model, len(points), *figures])
    columns = ["Data", "Model", "Jobs", "Estimated seconds per round", "Timed", "Ratio", "Hours"]
    yield markdown.table(columns, rows)
    yield (
        f"The plan gives {planned:,.0f} CPU-hours, and {corrected:,.0f} with these ratios. "
        f"The target of under {MOST_HOURS} is {markdown.verdict(corrected < MOST_HOURS)}."
    )


def _job(
    bench: Workbench, dataset: str, model: str, point: dict[str, object]
) -> tuple[float, float]:
    """The estimated and the timed seconds of a round."""
    key, length = RunKey(dataset, "iid", 10, model, 0), "trees" if model == "rf" else "rounds"
    sample = {"rows": MOST_ROWS[dataset]} if dataset in MOST_ROWS else {}

    def planned(rounds: int) -> Plan:
        study = {
            "name": "grid",
            "seeds": key.seed,
            "experiments": [{"datasets": dataset, "models": model, "clients": key.clients}],
            "models": {model: {**point, length: rounds}},
            "datasets": {dataset: {**sample, **bench.datasets.get(dataset, {})}},
        }
        return Plan(load_study(study, [Path("grid.yaml")]))

    one, two = planned(1), planned(2)
    prepare_run(one, key)  # the size of a local file is a guess until it has been read
    size = estimates.size_of(one.study.datasets[dataset], Path(one.data(dataset).output))
    shorter, longer = (estimates.training(size, p.study.models[model], key) for p in (one, two))
    estimated = longer.seconds - shorter.seconds
    fewest = TREES_AT_ONCE if model == "rf" else 2
    plan = planned(min(max(round(JOB_SECONDS / estimated), fewest), 300))
    laps, _ = time_rounds(prepare_run(plan, key))
    return estimated, mean(laps if model == "rf" else laps[1:])
