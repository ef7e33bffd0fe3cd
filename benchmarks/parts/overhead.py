"""The share of a run that goes to scoring, checkpoints and byte counting, over 10 clients.

A timer interrupts `train` 2,000 times a second, and the CPU time since the last interruption goes
to the outermost listed function on the stack. Shares are of one whole run, without imports.
Scoring covers the validation and the test rows. Byte counting is all time in the own lines of
`Clients` and `Agent.term`, which also pass on and add up the messages, so it is an upper bound.
"""

import signal
import time
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from benchmarks import markdown
from benchmarks.training import train_run
from benchmarks.workbench import Run, Workbench
from fedtab.federation import clients, messages
from fedtab.federation.client import Agent
from fedtab.nets.client import NetClient
from fedtab.runs.checkpoint import Checkpoint
from fedtab.runs.server.scoring import add_scores
from fedtab.trees.client import Targets
from fedtab.trees.horizontal.client import Group
from fedtab.trees.node_rows import NodeRows
from fedtab.trees.server import read_validation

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
    SCORING: [add_scores, NetClient.validate, Targets.sum_validation, read_validation],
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
    kind, rows = BYTES if frame and _carries_messages(frame) else REST, None
    while frame:
        module = frame.f_globals.get("__name__")
        if module == NodeRows.__module__:
            rows = frame.f_locals.get("self")
        elif rows is not None and module == Group.__module__:
            # Validation rows follow a tree's splits by the same code as the training rows.
            kind = SCORING if rows is getattr(frame.f_locals.get("self"), "valid", None) else kind
        kind, frame = KINDS.get(frame.f_code, kind), frame.f_back
    return kind


def _carries_messages(frame: FrameType) -> bool:
    is_counting = frame.f_globals.get("__name__") in (clients.__name__, messages.__name__)
    return is_counting or frame.f_code is Agent.term.__code__
