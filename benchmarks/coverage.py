"""How often the report's 95% intervals cover a known truth: python -m benchmarks.coverage

Each repeat draws a table, splits it and scores it with fedtab's own code, and asks for the
intervals as the report does. Only the learner is a stand-in: least squares on a random half of the
training rows, so that seeds differ, and so that a trained model's true score has a closed form.
The truth is that score's mean over all repeats.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from unittest import mock

import numpy as np
from scipy import special

from fedtab import metrics
from fedtab.data.schema import Column, Rows, Schema
from fedtab.data.split import TEST, TRAIN, VALID, draw_split, first_times, tested_rows
from fedtab.data.table import Table, TableOrigin
from fedtab.ingest.roles.periods import choose_periods
from fedtab.randomness import stream
from fedtab.report.statistics import intervals
from fedtab.report.statistics.paired import LEVEL, Difference
from fedtab.runs.client.jackknife import own_parts
from fedtab.runs.record import DataSummary, Record
from fedtab.runs.summaries.jackknife import PartScores

LEAST_COVERAGE, MOST_WINNERS = 0.92, 0.05
SLOPES, INTERCEPT = np.array([0.7, 0.45, 0.45]), -1.3  # about 18% of the rows are positive
# The second and third column tell equally much, so the first two models are equally good.
MODELS = {"one": [0, 1], "equal": [0, 2], "worse": [0]}
SITE_SPREAD = 0.25  # of the sites' intercepts, and of the log of their factors on each slope
DRIFT = np.array([0.8, 1.0, 1.0])  # the factors on the slopes in the test period
FRESH_SITES = 10
GRID = np.linspace(-5, 5, 201)
DENSITY = np.exp(-(GRID**2) / 2) / np.exp(-(GRID**2) / 2).sum()


@dataclass(frozen=True)
class Scenario:
    """is_survey: rows have weights, and come in groups of two that are the same."""

    title: str
    split: str
    task: str
    rows: int
    seeds: int
    repeats: int
    sites: int = 1
    is_survey: bool = False

    @property
    def metric(self) -> str:
        return "auc" if self.task == "classification" else "mse"


SCENARIOS = (
    Scenario("`random`", "random", "classification", 2000, 5, 1000),
    Scenario("`random`", "random", "regression", 1000, 5, 2000),
    Scenario("`time`", "time", "classification", 2000, 2, 400, sites=2),
    Scenario("`time`, weights, groups", "time", "regression", 2000, 2, 400, 2, is_survey=True),
    Scenario("`new-site`, 8 sites", "new-site", "classification", 1600, 5, 300, sites=8),
    Scenario("`new-site`, 4 sites", "new-site", "regression", 800, 4, 400, sites=4),
)
COLUMNS = (
    "score",
    "subgroup",
    "difference",
    "site's own",
    "new site",
    "false winners",
    "false gains",
)


@dataclass(frozen=True)
class World:
    """Where the target is `intercept + slopes @ features + noise`, or whether that is above 0."""

    intercept: float
    slopes: np.ndarray

    def true_score(self, task: str, model: np.ndarray) -> float:
        """model: its intercept and slopes. Features and noise are standard normal."""
        if task == "regression":
            return float(1 + np.square(model - [self.intercept, *self.slopes]).sum())
        along = self.slopes @ model[1:] / np.linalg.norm(model[1:])
        rest = np.sqrt(1 + self.slopes @ self.slopes - along**2)
        positive = DENSITY * special.ndtr((self.intercept + along * GRID) / rest)
        negative = DENSITY - positive
        return float(
            positive @ (negative.cumsum() - negative / 2) / positive.sum() / negative.sum()
        )


def draw_worlds(scenario: Scenario, count: int, rng: np.random.Generator) -> list[World]:
    """Those of the test rows, one for each site."""
    if scenario.split != "new-site":
        return [World(INTERCEPT, SLOPES * DRIFT if scenario.split == "time" else SLOPES)] * count
    shifts = rng.normal(0, SITE_SPREAD, (count, 4))
    return [World(INTERCEPT + own[0], SLOPES * np.exp(own[1:])) for own in shifts]


def draw_table(
    scenario: Scenario, worlds: list[World], rng: np.random.Generator
) -> tuple[Table, TableOrigin]:
    copies = 2 if scenario.is_survey else 1
    groups, sizes = scenario.rows // copies, rng.uniform(1, 4, scenario.sites)
    site = rng.choice(scenario.sites, groups, p=sizes / sizes.sum())
    features, year = rng.normal(size=(groups, 3)), rng.integers(2000, 2010, groups).astype(float)
    slopes, origin = np.array([world.slopes for world in worlds])[site], TableOrigin()
    if scenario.split == "time":
        periods, _ = choose_periods("year", first_times(year, np.arange(groups)), is_date=False)
        origin = TableOrigin(design="time", periods=periods)
        slopes[year < periods["test_from"]] = SLOPES
    elif scenario.split == "new-site":
        origin = TableOrigin(design="new-site")
    target = np.array([world.intercept for world in worlds])[site] + rng.normal(size=groups)
    target += (features * slopes).sum(axis=1)
    classes = ("no", "yes") if scenario.task == "classification" else ()
    rows = Rows(
        features,
        (target > 0).astype(np.int64) if classes else target,
        np.arange(groups),
        rng.lognormal(0, 0.5, groups) if scenario.is_survey else None,
        (rng.random((groups, 1)) < 0.4).astype(np.int32),
    )
    group, names = np.arange(groups).repeat(copies), tuple(map(str, range(scenario.sites)))
    schema = Schema(tuple(map(Column, "abc")), "y", classes)
    return Table(schema, rows.take(group), site[group], names, group, year[group]), origin


def fit(rows: Rows, columns: list[int], rng: np.random.Generator) -> np.ndarray:
    used = rows.take(rng.random(len(rows)) < 0.5)
    inputs, model = np.column_stack([np.ones(len(used)), used.features[:, columns]]), np.zeros(4)
    model[[0, *np.add(columns, 1)]] = np.linalg.solve(inputs.T @ inputs, inputs.T @ used.target)
    return model


def make_record(
    data: DataSummary, seed: int, name: str, model: np.ndarray, test: Rows, site: np.ndarray
) -> Record:
    """With those parts from `fedtab.runs.server.jackknife` that are examined."""
    predicted = model[0] + test.features @ model[1:]
    if data.classes:
        predicted = special.expit(np.column_stack([-predicted, predicted]))

    def scored(kept: np.ndarray) -> dict[str, float]:
        return metrics.score(test.target[kept], predicted[kept], test.take(kept).weight)

    def resampled(kept: np.ndarray, client: int = 0) -> PartScores:
        if data.split != "time":
            return PartScores("client", [], int(kept.sum()))
        return own_parts(client, test.take(kept), predicted[kept])[0]

    assert test.subgroups is not None
    every, few = np.ones(len(test), bool), test.subgroups[:, 0] == 1
    parts, client_scores = [], []
    if name == "one":
        own = replace(resampled(few), kind="subgroup", name=["sex", "f"], scores=scored(few))
        parts.append(own)
    if data.split == "new-site":
        parts += own_parts(0, test, predicted)
    elif data.split == "time":
        parts.append(replace(resampled(every), kind="all", name=[]))
        for client in np.unique(site).tolist() if name != "worse" else ():
            parts.append(resampled(site == client, client))
            client_scores.append({"test_rows": parts[-1].rows, **scored(site == client)})
    record = Record("table", "natural", "sites", name, seed, "ok", data, "linear", {})
    return replace(record, scores=scored(every), client_scores=client_scores, parts=parts)


def run_once(
    scenario: Scenario, worlds: list[World], rng: np.random.Generator
) -> tuple[dict[str, dict[int, Record]], dict[str, list[np.ndarray]]]:
    """Each model's records and what it learned, by seed."""
    table, origin = draw_table(scenario, worlds, rng)
    records: dict[str, dict[int, Record]] = defaultdict(dict)
    models: dict[str, list[np.ndarray]] = defaultdict(list)
    for seed in range(scenario.seeds):
        part = draw_split(table, origin, seed, is_per_site=False)
        train, test = table.rows.take(part == TRAIN), tested_rows(table, origin, part)
        sizes = len(train), int((part == VALID).sum()), len(test)
        classes = len(table.schema.classes)
        data = DataSummary(scenario.task, "", *sizes, 0, 3, classes, [], [], scenario.split)
        for name, columns in MODELS.items():
            models[name].append(model := fit(train, columns, rng))
            site = table.site[part == TEST]
            records[name][seed] = make_record(data, seed, name, model, test, site)
    return records, models


def measure(scenario: Scenario) -> dict[str, float]:
    """The share of the repeats for each of `COLUMNS` that applies. No interval counts as a miss."""
    metric, task = scenario.metric, scenario.task
    found: dict[str, list[tuple[float, float] | None]] = defaultdict(list)
    truths: dict[str, list[float]] = defaultdict(list)
    hits: dict[str, list[bool]] = defaultdict(list)
    for repeat in range(scenario.repeats):
        rng = stream(repeat, "coverage", scenario.rows, scenario.sites, scenario.seeds)
        worlds = draw_worlds(scenario, scenario.sites, rng)
        records, models = run_once(scenario, worlds, rng)
        fresh = draw_worlds(scenario, FRESH_SITES if scenario.split == "new-site" else 1, rng)
        for name in ("one", "worse"):
            drawn = models[name][repeat % scenario.seeds]
            truths[name] += [world.true_score(task, drawn) for world in fresh]
        own = records["one"]
        whole, group = intervals.score(own, metric), intervals.score(own, metric, ("sex", "f"))
        lead = intervals.difference(own, records["worse"], metric)
        for name, each in (("score", whole), ("subgroup", group), ("difference", lead)):
            found[name].append(each.interval if each else None)
        hits["false winners"].append(_is_clear(intervals.difference(own, records["equal"], metric)))
        if scenario.split == "time":
            pairs = [(c, own[s], records["equal"][s]) for s in own for c in range(scenario.sites)]
            hits["false gains"].append(_is_clear(intervals.client_gain(pairs, metric)))
        if scenario.split == "new-site" and whole:
            hits["new site"] += [_covers(whole.new_site, t) for t in truths["one"][-FRESH_SITES:]]
            for seed, record in own.items():
                for site, each in intervals.site_scores({seed: record}, metric).items():
                    truth = worlds[int(site)].true_score(task, models["one"][seed])
                    hits["site's own"].append(_covers(each.interval, truth))
    score, worse = (float(np.mean(truths[name])) for name in ("one", "worse"))
    for name, truth in (("score", score), ("subgroup", score), ("difference", abs(score - worse))):
        hits[name] = [_covers(interval, truth) for interval in found[name]]
    return {name: float(np.mean(own)) for name, own in hits.items()}


def _covers(interval: tuple[float, float] | None, truth: float) -> bool:
    return interval is not None and interval[0] <= truth <= interval[1]


def _is_clear(difference: Difference | None) -> bool:
    return difference is not None and difference.p_value is not None and difference.p_value < LEVEL


def misses(shares: dict[str, float], repeats: int) -> Iterator[str]:
    """A share of false findings may exceed its aim by two standard errors of the simulation."""
    most = MOST_WINNERS + 2 * (MOST_WINNERS * (1 - MOST_WINNERS) / repeats) ** 0.5
    for name, share in shares.items():
        if share > most if name.startswith("false") else share < LEAST_COVERAGE:
            yield name


def main() -> None:
    missed = []
    print("| Split | Metric | Repeats |", " | ".join(map(str.capitalize, COLUMNS)), "|")
    print("|---|---|--:|" + "--:|" * len(COLUMNS))
    # Calibration is not examined here, and would take most of the time.
    with mock.patch.object(metrics, "calibration_scores", lambda *_: {}):
        for scenario in SCENARIOS:
            shares = measure(scenario)
            cells = (f"{100 * shares[name]:.1f}" if name in shares else "" for name in COLUMNS)
            print(
                "|",
                " | ".join(
                    [scenario.title, scenario.metric.upper(), f"{scenario.repeats:,}", *cells]
                ),
                "|",
                flush=True,
            )
            missed += [f"{scenario.title}: {name}" for name in misses(shares, scenario.repeats)]
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
