"""The share of a run that goes to scoring, checkpoints and byte counting, over 10 clients.

A timer interrupts `train` 2,000 times a second, and the CPU time since the last interruption goes
to the outermost listed function on the stack. Shares are of one whole run, without imports.
Scoring covers the validation and the test rows. Byte counting is all time in the channel's own
lines, which also add up the messages, so it is an upper bound.
"""

import signal
import time
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from benchmarks import markdown
from benchmarks.training import train_run
from benchmarks.workbench import Run, Workbench
from fedtab.federation.channel import Channel
from fedtab.nets.learner import NetLearner
from fedtab.runs.checkpoint import Checkpoint
from fedtab.runs.scoring import add_scores
from fedtab.trees.agreement import receive_validation
from fedtab.trees.boosting import BoostingClients
from fedtab.trees.forest import ForestClients
from fedtab.trees.tree import Tree

CASES: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("adult", "gbdt", {}),
    ("adult", "rf", {}),
    ("adult", "mlp", {"rounds": 30}),
    ("heart", "gbdt", {}),
    ("heart", "rf", {}),
    ("heart", "mlp", {}),
)
TARGET = 0.15
INTERVAL = 0.0005  # seconds; a timer on CPU time would be too coarse for a short run
SCORING, CHECKPOINTS, BYTES, REST = "Scoring", "Checkpoints", "Byte counting", "rest"
FUNCTIONS: dict[str, list[Callable[..., Any]]] = {
    SCORING: [
        add_scores,
        NetLearner._validate,
        BoostingClients.sum_validation,
        ForestClients.sum_validation,
        receive_validation,
        Tree.predict,  # training rows already know their leaves
    ],
    CHECKPOINTS: [Checkpoint.resume, Checkpoint.save_if_due],
}
KINDS: dict[CodeType, str] = {f.__code__: kind for kind, fs in FUNCTIONS.items() for f in fs}


def run(bench: Workbench) -> Iterator[str]:
    yield "### Scoring, checkpoints and byte counting"
    kinds, rows = (SCORING, CHECKPOINTS, BYTES), []
    for dataset, model, settings in CASES:
        job = bench.prepare(dataset, model, **settings)
        seconds, rounds = profile(job)
        total = sum(seconds.values())
        shares = [seconds[kind] / total for kind in kinds]
        cells = [f"{share:.1%}" for share in (*shares, sum(shares))]
        outcome = [f"under {TARGET:.0%}", markdown.verdict(sum(shares) < TARGET)]
        rows.append([dataset, job.label, rounds, f"{total:#.3g}", *cells, *outcome])
    columns = ["Data", "Model", "Rounds", "Seconds", *kinds]
    yield markdown.table([*columns, *markdown.TARGET_COLUMNS], rows)


def profile(job: Run) -> tuple[dict[str, float], float]:
    """Return a run's CPU seconds by kind of work, and its rounds."""
    seconds = dict.fromkeys((SCORING, CHECKPOINTS, BYTES, REST), 0.0)
    last = time.process_time()

    def tick(number: int, frame: FrameType | None) -> None:
        nonlocal last
        before, last = last, time.process_time()
        seconds[_kind_of(frame)] += last - before

    previous = signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, INTERVAL, INTERVAL)
    try:
        record = train_run(job)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    return seconds, record.costs["rounds"]


def _kind_of(frame: FrameType | None) -> str:
    kind = BYTES if frame and frame.f_globals.get("__name__") == Channel.__module__ else REST
    while frame:
        kind, frame = KINDS.get(frame.f_code, kind), frame.f_back
    return kind
