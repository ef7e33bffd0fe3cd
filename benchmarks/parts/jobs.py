"""Whole jobs on Heart over 10 clients, against a Python that only imports their libraries.

A job is the process that the `train` rule starts, `scripts/train.py`, from launch to exit, with
patience off. One uncounted turn first fills the caches of numba and of the file system.
"""

from collections.abc import Iterator

from benchmarks import markdown
from benchmarks.clock import Sample, Timing, alternate
from benchmarks.workbench import Run, Workbench, python_seconds
from fedtab.runs.record import read_record

ROUNDS = 300
SHARED = "numpy, pyarrow.parquet, pydantic"
LIBRARIES = {"gbdt": f"{SHARED}, numba", "mlp": f"{SHARED}, torch"}
TARGET = 3


def run(bench: Workbench) -> Iterator[str]:
    yield f"### Whole jobs of {ROUNDS} rounds on Heart"
    rows = []
    for model, libraries in LIBRARIES.items():
        job = bench.prepare("heart", model, rounds=ROUNDS, patience=None)
        timings = alternate({"job": _jobs(job), "imports": _imports(libraries)}, 1 + bench.repeats)
        whole, imports = (Timing(timing.samples[1:]) for timing in timings.values())
        ours = [job.label, markdown.seconds(whole), markdown.accuracy(whole)]
        outcome = markdown.within(whole, imports, TARGET)
        rows.append([*ours, libraries, markdown.seconds(imports), *outcome])
    columns = ["Model", "Seconds per job", "Accuracy", "Libraries", "Seconds to import"]
    yield markdown.table([*columns, *markdown.TARGET_COLUMNS], rows)


def _jobs(job: Run) -> Iterator[Sample]:
    while True:
        yield Sample(python_seconds(job.command()), read_record(job.folder).scores["accuracy"])


def _imports(libraries: str) -> Iterator[Sample]:
    while True:
        yield Sample(python_seconds(["-c", f"import {libraries}"]))
