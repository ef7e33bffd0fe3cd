"""Rounds and bytes until a target validation score is first reached, and the speed-up in each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from fedtab.report.csv_file import Value
from fedtab.report.numbers import ScoreFormat, byte_size, score_format
from fedtab.report.phrases import COMPUTED_MARK, COMPUTED_NOTE, PERSONAL_NOTE, seeds_phrase
from fedtab.report.results.baselines import default_baselines
from fedtab.report.results.files import Point, read_history
from fedtab.report.results.measures import MEASURES, METRIC_OF_TASK
from fedtab.report.results.scores import summarise
from fedtab.report.results.selection import Run, Selection
from fedtab.report.tables.rows import (
    NAME_COLUMNS,
    REMARK_COLUMNS,
    DivisionRows,
    seeds_fields,
    seeds_mark,
)
from fedtab.report.tables.table import Cell, Table

HEADINGS = ("Target", "Best", "Rounds", "Speed-up", "Traffic", "Traffic speed-up")
CSV_COLUMNS = (
    *(*NAME_COLUMNS, "baseline", "metric", "target", "best", "rounds", "rounds_speedup", "bytes"),
    *("bytes_speedup", "bytes_computed", "seeds_reached", "seeds_with_target"),
    *("seeds", "planned_seeds", "gaps", *REMARK_COLUMNS),
)
Histories = Mapping[int, Sequence[Point]]  # by seed


@dataclass(frozen=True)
class Race:
    """What a model spent to reach the target. Numbers are means over seeds, or None without any."""

    seeds_with_target: int
    seeds_reached: int
    target: float | None
    best: float | None
    rounds: float | None
    rounds_speedup: float | None
    bytes: float | None
    bytes_speedup: float | None


def build(selection: Selection, title: str, target: float | None = None) -> Table:
    """target: an accuracy as a fraction, or an MSE. By default the baseline's best, per seed."""
    naming = DivisionRows(selection)
    defaults = default_baselines(selection)
    rows: list[list[Cell]] = []
    groups: list[object] = []
    csv_rows: list[dict[str, Value]] = []
    for division, models in naming.divisions.items():
        metric = METRIC_OF_TASK.get(selection.tasks.get(division.dataset, ""), "")
        histories = {model: _histories(selection, runs) for model, runs in models.items()}
        baselines = {
            model: None if model in selection.personal else defaults.of(model, models)
            for model in models
        }
        races = {
            model: _race(histories[model], histories[baseline] if baseline else {}, target, metric)
            for model, baseline in baselines.items()
        }
        form = score_format(metric, (race.target or race.best for race in races.values()))
        for model, runs in models.items():
            seeds, baseline = summarise(runs, "rounds"), baselines[model]
            computed = any(run.record and run.record.details.get("bytes_computed") for run in runs)
            race = races[model]
            rows.append(
                [
                    *naming.cells(division),
                    Cell(naming.label(model), mark=seeds_mark(seeds)),
                    Cell(selection.labels[baseline] if baseline else ""),
                    Cell(form.heading),
                    *_cells(race, form, len(seeds.values), computed=computed),
                ]
            )
            groups.append(naming.group(division, model))
            csv_rows.append(
                naming.fields(division, model)
                | seeds_fields(seeds)
                | vars(race)
                | {"baseline": baseline, "metric": metric, "bytes_computed": computed}
            )
    return Table(
        title=title,
        header=[*naming.header, "Model", "Baseline", "Score", *HEADINGS],
        align=naming.align + "lll" + "r" * len(HEADINGS),
        rows=rows,
        notes=[*_notes(selection, target), *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=len(naming.header) + 3,
        groups=groups,
    )


def _histories(selection: Selection, runs: Sequence[Run]) -> Histories:
    finished = (run for run in runs if run.status == "ok")
    found = {run.key.seed: read_history(selection, run, "valid_score") for run in finished}
    return {seed: points for seed, points in found.items() if points}


def _race(own: Histories, baseline: Histories, target: float | None, metric: str) -> Race:
    pick = min if MEASURES[metric].is_error else max

    def best(points: Sequence[Point]) -> float:
        return pick(point.value for point in points)

    def arrivals(histories: Histories) -> dict[int, Point]:
        found: dict[int, Point] = {}
        for seed, goal in targets.items():
            for point in histories.get(seed, ()):
                # Equal accuracies can differ in their last digits, by the order of summing.
                if pick(point.value, goal) == point.value or math.isclose(point.value, goal):
                    found.setdefault(seed, point)
        return found

    def speedup(cost: str) -> float | None:
        paired = reached.keys() & others.keys()
        spent = sum(getattr(reached[seed], cost) for seed in paired)
        return sum(getattr(others[seed], cost) for seed in paired) / spent if spent else None

    if target is None:
        targets = {seed: best(baseline[seed]) for seed in own if seed in baseline}
    else:
        targets = dict.fromkeys(own, target)
    reached, others = arrivals(own), arrivals(baseline)
    return Race(
        seeds_with_target=len(targets),
        seeds_reached=len(reached),
        target=_mean(list(targets.values())),
        best=_mean([best(own[seed]) for seed in targets or own]),
        rounds=_mean([point.round for point in reached.values()]),
        rounds_speedup=speedup("round"),
        bytes=_mean([point.traffic for point in reached.values()]),
        bytes_speedup=speedup("traffic"),
    )


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _cells(race: Race, form: ScoreFormat, finished: int, *, computed: bool) -> list[Cell]:
    def factor(speedup: float | None) -> Cell:
        if speedup is None:
            return Cell()
        text = f"{speedup:,.1f}×" if speedup >= 0.95 or not speedup else f"{speedup:.2g}×"
        return Cell(text)

    if race.best is None:
        return [Cell(), Cell(mark="no validation score" if finished else ""), *[Cell()] * 4]
    if race.target is None:
        return [Cell(mark="no baseline"), Cell(form(race.best)), *[Cell()] * 4]
    with_target = race.seeds_with_target
    unpaired = f"({with_target}/{finished}, no baseline)" if with_target < finished else ""
    scores = [Cell(form(race.target), mark=unpaired), Cell(form(race.best))]
    if race.rounds is None or race.bytes is None:
        return [*scores, Cell(mark="never reached"), *[Cell()] * 3]
    reached = race.seeds_reached
    some = f"({reached}/{with_target} reached)" if reached < with_target else ""
    return [
        *scores,
        Cell(f"{race.rounds:,.1f}".removesuffix(".0"), mark=some),
        factor(race.rounds_speedup),
        Cell(byte_size(race.bytes), mark=COMPUTED_MARK if computed else ""),
        factor(race.bytes_speedup),
    ]


def _notes(selection: Selection, target: float | None) -> list[str]:
    goal = "the baseline's best score on the same seed" if target is None else "set by the study"
    notes = [
        "The rounds and traffic (bytes up and down, over all clients) that a model needs until its "
        f"validation score first reaches the target, averaged over {seeds_phrase(selection.runs)}. "
        f"The target is {goal}. Best is the model's own best validation score. The baseline is the "
        "FedAvg model of the same type or, for trees, the one that sums histograms. If there are "
        "several, it is the one with the most similar settings.",
        "A speed-up is the baseline's cost divided by the model's, on the seeds where both reached "
        "the target. A model that sends nothing has no traffic speed-up. A mark such as (2/3 "
        "reached) means that only some seeds reached the target. The means then cover only those "
        "seeds, which makes the model look better than it is.",
    ]
    if selection.personal:
        notes.append(f"{PERSONAL_NOTE} Personal models therefore have no baseline here.")
    if any(record.details.get("bytes_computed") for record in selection.records):
        notes.append(COMPUTED_NOTE)
    return notes
