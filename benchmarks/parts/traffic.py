"""Bytes and round trips of whole runs, beside the last release and on the real transport.

The counts are those of a simulation with 10 clients and the built-in settings. Ten `fedtab join`
processes then repeat each run, on their own split of the rows. Its count is set against the frames
of its training, and against all that crosses the links: also TLS, the scores and the final model.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import markdown
from benchmarks.real_sites import TASK, deal, serving
from benchmarks.relay import Relay
from benchmarks.release import RELEASE, Case, Outcome, in_step, versions
from benchmarks.training import train_run
from benchmarks.workbench import Workbench
from fedtab.runs.folder import PREDICTIONS

DATASET, CLIENTS = "adult", 10
PLAIN, MASKED = {"secure_aggregation": False}, {"secure_aggregation": True}
QUANTISED = {"gradient_bits": 8}
# The model, its settings, those that the release lacks, and how many times fewer bytes to send.
CASES: tuple[tuple[str, dict[str, Any], dict[str, Any], int], ...] = (
    ("gbdt", PLAIN, {}, 6),
    ("gbdt", MASKED, {}, 2),
    ("gbdt", PLAIN, QUANTISED, 15),
    ("gbdt", MASKED, QUANTISED, 6),
    ("rf", PLAIN, {}, 10),
)
FEWER_FOREST_TRIPS, MOST_SETUP_TRIPS = 5, 20
SHAPES, DEPTH = ("adult", "a9a", "synthetic", "femnist"), 6


def run(bench: Workbench) -> Iterator[str]:
    yield f"### Traffic beside release {RELEASE}"
    sizes, trips = [], []
    with versions(bench.datasets) as sides:
        for model, settings, added, aim in CASES:
            (before,) = in_step(sides[:1], Case((DATASET, model, CLIENTS), settings))
            (now,) = in_step(sides[1:], Case((DATASET, model, CLIENTS), settings | added))
            same = "yes" if _predict_alike(before, now) else "no"
            counted = _mb(before.costs), _mb(now.costs)
            sizes.append([model, settings | added, same, *_fewer(*counted, aim)])
            if model == "rf":
                counts = before.costs["round_trips"], now.costs["round_trips"]
                trips.append(["A forest", DATASET, *_fewer(*counts, FEWER_FOREST_TRIPS)])
        for dataset in SHAPES:
            before, now = in_step(sides, Case((dataset, "gbdt"), {"rounds": 3, "depth": DEPTH}))
            setups = before.costs["setup_round_trips"], now.costs["setup_round_trips"]
            trips.append(["Before the first tree", dataset, *_at_most(*setups, MOST_SETUP_TRIPS)])
            rounds = _trips_per_round(before), _trips_per_round(now)
            trips.append(["A round of boosting", dataset, *_at_most(*rounds, DEPTH + 1)])
    columns = [RELEASE, "Now", *markdown.TARGET_COLUMNS]
    yield markdown.table(["MB of", "Settings", "Same predictions", *columns], sizes)
    yield markdown.table(["Round trips of", "Data", *columns], trips)
    columns = ["At real sites", "Settings", "Rounds", "MB counted", "In frames", "On the links"]
    yield markdown.table(columns, list(_at_real_sites(bench)))


def _at_real_sites(bench: Workbench) -> Iterator[list[object]]:
    files, federation = Path("traffic-files"), Path("traffic-federation")
    deal(bench.prepare(DATASET, "gbdt"), files, [f"site{n}" for n in range(CLIENTS)])
    bench = replace(bench, datasets={"live": {"federation": str(federation), **TASK}})
    with closing(Relay()) as relay, serving(federation, files, relay):
        for model, settings, added, _ in CASES:
            job = bench.prepare("live", model, "sites", "natural", **settings | added)
            moved, costs = relay.bytes_moved, train_run(job).costs
            sizes = _mb(costs), costs["wire_bytes"] / 1e6, (relay.bytes_moved - moved) / 1e6
            yield [model, settings | added, costs["rounds"], *(f"{mb:.1f}" for mb in sizes)]


def _mb(costs: dict[str, float]) -> float:
    return (costs["bytes_up"] + costs["bytes_down"]) / 1e6


def _trips_per_round(outcome: Outcome) -> float:
    costs = outcome.costs
    return (costs["round_trips"] - costs["setup_round_trips"]) / costs["rounds"]


def _predict_alike(*outcomes: Outcome) -> bool:
    tables = (pd.read_parquet(Path(outcome.folder) / PREDICTIONS) for outcome in outcomes)
    return np.array_equal(*(table.filter(like="probability") for table in tables))


def _fewer(before: float, now: float, aim: float) -> list[str]:
    judged = f"{before / now:.1f}× fewer", f"at least {aim}×", markdown.verdict(before >= aim * now)
    return [f"{before:,.0f}", f"{now:,.1f}".removesuffix(".0"), *judged]


def _at_most(before: float, now: float, aim: int) -> list[str]:
    return [f"{before:,.4g}", f"{now:,.4g}", "", f"at most {aim}", markdown.verdict(now <= aim)]
