"""F-RF on Adult over 10 clients, against scikit-learn's pooled forest of equal size and depth.

A sample is a whole forest. fedtab's includes reading the shards, agreeing on bins and validating
after every tree; scikit-learn's is `fit` on rows in memory.
"""

from collections.abc import Iterator

from benchmarks import markdown
from benchmarks.clock import Sample, alternate
from benchmarks.peers import scikit_learn
from benchmarks.training import time_rounds
from benchmarks.workbench import Run, Workbench

TREES = 100
DEPTHS = (7, 12)  # the benchmark paper's, and the default


def run(bench: Workbench) -> Iterator[str]:
    yield f"### Forests of {TREES} trees on Adult"
    times, targets = [], []
    for depth in DEPTHS:
        job = bench.prepare("adult", "rf", trees=TREES, depth=depth)
        contenders = {"fedtab": _forests(job), "scikit-learn": scikit_learn.samples(job)}
        timings = alternate(contenders, bench.repeats)
        times += markdown.timing_rows([depth], timings)
        targets.append([depth, *markdown.within(timings["fedtab"], timings["scikit-learn"], 1)])
    yield markdown.table(["Depth", "Tool", "Seconds per forest", "Accuracy"], times)
    yield markdown.table(["Depth", *markdown.TARGET_COLUMNS], targets)


def _forests(job: Run) -> Iterator[Sample]:
    while True:
        laps, record = time_rounds(job)
        yield Sample(sum(laps), record.scores["accuracy"])
