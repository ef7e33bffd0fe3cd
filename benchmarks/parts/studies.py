"""What a user waits for, beside the last release: whole studies, an idle run and two searches.

    python -m benchmarks.parts.studies idle search-gbdt --repeats 5    # some figures alone

A time is the CPU time of one command on one core, with that of every process that it leads to. The
versions take turns, and read the same study files, which are the release's. An uncounted study
first fills the caches of Python, numba and matplotlib. A whole study takes minutes, so `make bench`
runs it only once. Training is the sum of the runs' or trials' own seconds. Those are by the clock,
so its share needs a quiet machine.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
import yaml
from sklearn.datasets import load_breast_cancer

from benchmarks import markdown
from benchmarks.clock import MissingError, Sample, Timing, alternate
from benchmarks.release import RELEASE, REPOSITORY, release_source
from benchmarks.workbench import Workbench
from fedtab.ingest.download import MIRROR

THIRD, HALF = 1 / 3, 0.5
ROWS, SITES = 400, 4
# The paper's space for boosting has only 15 points.
SPACES = {"mlp": "paper", "gbdt": "wide-search"}
FEDTAB = ["-c", "from fedtab.cli.main import main; main()"]
ONE_CORE = ["--cores", "1"]
WARM_UP = {
    "name": "study",
    "seeds": [0],
    "experiments": [{"datasets": ["cancer"], "models": ["mlp", "tabnet", "rf", "gbdt", "xgb"]}],
    "models": {"rf": {"trees": 1}} | {m: {"rounds": 1} for m in ("mlp", "tabnet", "gbdt", "xgb")},
}
# It adopts the processes that lose their parent (PR_SET_CHILD_SUBREAPER), and waits for them all.
TIMER = """
import contextlib, ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, ctypes.c_ulong(1))
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
print(os.times().children_user + os.times().children_system)
sys.exit(status)
"""


def cpu_seconds(arguments: Sequence[str], source: Path, folder: Path) -> float:
    """Of a Python that uses this source, and of all its descendants."""
    if sys.platform != "linux":
        raise MissingError("only Linux lets all of a command's processes be counted")
    done = subprocess.run(
        [sys.executable, "-c", TIMER, sys.executable, *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": ""},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise MissingError(" ".join(done.stderr.split())[-500:])
    return float(done.stdout)


@dataclass(frozen=True)
class Side:
    """One version, and the folder in which it runs one study."""

    source: Path
    folder: Path

    def run(self, *arguments: str) -> float:
        return cpu_seconds([*FEDTAB, "run", *arguments, *ONE_CORE], self.source, self.folder)

    def snakemake(self) -> float:
        command = ["-m", "snakemake", "all", "--snakefile", str(self.source / "Snakefile")]
        command += [*ONE_CORE, "--configfile", "study.yaml"]
        return cpu_seconds(command, self.source, self.folder)

    def anew(self, part: str = "results") -> "Side":
        for name in (part, ".snakemake"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        return self


def sides_of(name: str, files: Mapping[str, str]) -> list[Side]:
    sides = [Side(release_source(), Path(name, "release")), Side(REPOSITORY, Path(name, "present"))]
    for side in sides:
        side.folder.mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            (side.folder / file).write_text(text)
    return sides


def demo(bench: Workbench, repeats: int) -> list[object]:
    sides = sides_of("demo", {"study.yaml": _shipped("config")})
    timings = _in_turns(sides, lambda side: side.anew().snakemake(), repeats)
    return _study_row("The demo, by `snakemake all`", sides, timings)


def init(bench: Workbench, repeats: int) -> list[object]:
    sides = _init_sides()
    timings = _in_turns(sides, lambda side: side.anew().run(), repeats)
    return _study_row(f"The study from `init`, on {ROWS} rows", sides, timings)


def idle(bench: Workbench, repeats: int) -> list[object]:
    sides = _init_sides()
    for side in sides:
        side.run()
    timings = _in_turns(sides, Side.run, repeats)
    return _row("`fedtab run` on that study, with nothing to do", timings, HALF)


def search(model: str, bench: Workbench, repeats: int) -> list[object]:
    paper, space = (yaml.safe_load(_shipped(n))["models"][model] for n in ("paper", SPACES[model]))
    study = {
        "name": "search",
        "seeds": [0],
        "device": "cpu",
        "experiments": [{"datasets": ["heart"], "models": [model]}],
        "models": {model: paper | space},
        "datasets": {"heart": dict(bench.datasets.get("heart", {}))},
    }
    sides = sides_of(f"search-{model}", {"study.yaml": yaml.safe_dump(study)})
    searches = "results/search/searches"
    result = f"{searches}/heart/iid/10/{model}/0/search.json"
    for side in sides:
        side.run("results/search/shards/heart/iid/10/0/manifest.json")
    timings = _in_turns(sides, lambda side: side.anew(searches).run(result), repeats)
    before, now = (json.loads((side.folder / result).read_text())["tuning"] for side in sides)
    agreement = "the same" if before["chosen"] == now["chosen"] else "**other**"
    name = f"A search of {now['trials']} trials for {model} on Heart, by `fedtab run`"
    return _row(name, timings, THIRD, [before["seconds"], now["seconds"]], f"{agreement} settings")


FIGURES: dict[str, Callable[[Workbench, int], list[object]]] = {
    "demo": demo,
    "init": init,
    "idle": idle,
    **{f"search-{model}": partial(search, model) for model in SPACES},
}


def run(bench: Workbench) -> Iterator[str]:
    return measure(bench, {f: 1 if f in ("demo", "init") else bench.repeats for f in FIGURES})


def measure(bench: Workbench, repeats: Mapping[str, int]) -> Iterator[str]:
    yield f"### Whole commands beside release {RELEASE}"
    for side in sides_of("warm-up", {"study.yaml": yaml.safe_dump(WARM_UP)}):
        side.run("results/study/metrics.csv", "results/study/figures/curves-cancer.png")
    rows = []
    for figure, count in repeats.items():
        try:
            rows.append(FIGURES[figure](bench, count))
        except MissingError as reason:
            yield f"Not measured: {figure}: {reason}"
    columns = ["Command", RELEASE, "Now", f"Training's share in {RELEASE}", "And now", "Results"]
    yield markdown.table([*columns, *markdown.TARGET_COLUMNS], rows)


def _shipped(study: str) -> str:
    return (release_source() / "config" / f"{study}.yaml").read_text()


def _init_sides() -> list[Side]:
    folder = Path("init")
    if not (folder / "study.yaml").exists():
        folder.mkdir(exist_ok=True)
        table = load_breast_cancer(as_frame=True).frame.sample(ROWS, random_state=0)
        table["site"] = [f"site {row % SITES}" for row in range(ROWS)]
        table.to_csv(folder / "table.csv", index=False)
        asked = ["init", "table.csv", "--target", "target", "--client-column", "site"]
        cpu_seconds([*FEDTAB, *asked], release_source(), folder)
    return sides_of("init", {n: (folder / n).read_text() for n in ("study.yaml", "table.csv")})


def _in_turns(sides: list[Side], work: Callable[[Side], float], repeats: int) -> list[Timing]:
    def samples(side: Side) -> Iterator[Sample]:
        while True:
            yield Sample(work(side))

    timings = alternate({str(side.folder): samples(side) for side in sides}, repeats).values()
    if reason := next((timing.missing for timing in timings if timing.missing), ""):
        raise MissingError(reason)
    return list(timings)


def _study_row(name: str, sides: list[Side], timings: list[Timing]) -> list[object]:
    before, now = (pd.read_csv(next(side.folder.glob("results/*/metrics.csv"))) for side in sides)
    keys = ["dataset", "partition", "clients", "model", "seed"]
    scores = [
        each.set_index(keys)[["accuracy", "r2"]].sort_index().sum(axis=1) for each in (before, now)
    ]
    same = int((scores[0].sub(scores[1]).abs() < 1e-4).sum())
    training = [each.train_seconds.sum() for each in (before, now)]
    return _row(name, timings, THIRD, training, f"the same score in {same} of {len(now)} runs")


def _row(
    name: str,
    timings: list[Timing],
    target: float,
    training: Sequence[float] = (),
    results: str = "",
) -> list[object]:
    """training: its seconds in the last turn."""
    before, now = timings
    shares = [f"{s / t.samples[-1].seconds:.0%}" for s, t in zip(training, timings, strict=False)]
    outcome = markdown.within(now, before, round(target, 3))
    return [name, *map(markdown.seconds, timings), *(shares or ["", ""]), results, *outcome]


@click.command()
@click.argument("figures", nargs=-1, type=click.Choice(list(FIGURES)))
@click.option("--repeats", default=1, type=click.IntRange(min=1), help="Samples per timing.")
def main(figures: tuple[str, ...], repeats: int) -> None:
    """Measure these figures, or all."""
    if mirror := os.environ.get(MIRROR):
        os.environ[MIRROR] = str(Path(mirror).absolute())
    with TemporaryDirectory(prefix="fedtab-bench-") as folder, chdir(folder):
        blocks = measure(Workbench(repeats, Path()), dict.fromkeys(figures or FIGURES, repeats))
        for block in blocks:
            click.echo(f"{block}\n")


if __name__ == "__main__":
    main()
