"""The federated model that validation rows choose, beside pooled CatBoost, LightGBM and TabM.

`make best-model` runs the study `benchmarks/best-model.yaml`, and then this module on it.

The peers get the study's own training, validation and test rows, and as many trials as its models.
Each peer's score is kept as it is found, so the command can be interrupted and repeated.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import mean
from typing import Any

import click
import numpy as np

from benchmarks import markdown
from benchmarks.clock import MissingError
from benchmarks.peers import isolated
from benchmarks.workbench import Run, prepare_run
from fedtab.data.schema import Rows
from fedtab.files import write_json
from fedtab.registry import role_of
from fedtab.runs.grid import RunKey
from fedtab.runs.record import Record, read_record
from fedtab.study.plan import Plan
from fedtab.study.study import read_study

PEERS = ("CatBoost", "LightGBM", "TabM")
POOLED_TABM = "tabm-pooled"  # fedtab's, in the study
LONGEST_SEARCH = 6 * 3600  # seconds
MOST_LOSS = 0.003


@click.command()
@click.argument("study", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--peers", default=".venv-peers", type=Path, help="The peers' environment.")
def main(study: tuple[Path, ...], peers: Path) -> None:
    plan = Plan(read_study(*study))
    found = defaultdict[tuple[str, str], list[RunKey]](list)
    for key in plan.study.runs:
        found[key.dataset, key.partition].append(key)
    try:
        rows = [[*place, *_compared(plan, keys, peers.absolute())] for place, keys in found.items()]
    except MissingError as reason:
        raise click.ClickException(str(reason)) from reason
    columns = ["Data", "Partition", "Chosen for each seed", "fedtab", *PEERS, "Difference"]
    click.echo(markdown.table([*columns, "Within 0.3", "fedtab's tabm, pooled"], rows))


def _compared(plan: Plan, keys: Sequence[RunKey], peers: Path) -> Iterator[str]:
    records = [read_record(Path(plan.run(key).output).parent) for key in keys]
    federated = [r for r in records if not role_of(r.settings["algorithm"]).is_baseline]
    seeds = sorted({key.seed for key in keys})
    chosen = [min((r for r in federated if r.seed == seed), key=_valid_loss) for seed in seeds]
    ours = mean(map(_score, chosen))
    theirs = [
        mean(_pooled_score(plan, keys[0]._replace(seed=seed), peer, peers) for seed in seeds)
        for peer in PEERS
    ]
    yield ", ".join(record.model for record in chosen)
    yield from (f"{100 * score:.2f}" for score in (ours, *theirs))
    yield f"{100 * (ours - max(theirs)):+.2f}"
    yield markdown.verdict(max(theirs) - ours <= MOST_LOSS)
    pooled = [_score(record) for record in records if record.model == POOLED_TABM]
    yield f"{100 * mean(pooled):.2f}" if pooled else ""


def _valid_loss(record: Record) -> float:
    return record.valid_scores.get("log_loss" if record.data.classes else "mse", np.inf)


def _score(record: Record) -> float:
    return record.scores["accuracy" if record.data.classes else "r2"]


def _pooled_score(plan: Plan, key: RunKey, peer: str, peers: Path) -> float:
    search = plan.study.models[key.model].on(key.dataset).search
    trials = search.most_trials if search else 1
    kept = Path(plan.root, "pooled", key.dataset, peer, f"{key.seed}-{trials}.json")
    if not kept.exists():
        task = _task(prepare_run(plan, key)) | {"peer": peer, "trials": trials, "seed": key.seed}
        with closing(isolated.samples(peers, "pooled", task, LONGEST_SEARCH)) as samples:
            seconds, score = next(samples)
        write_json(kept, {"score": score, "seconds": seconds})
    return json.loads(kept.read_text())["score"]


def _task(run: Run) -> dict[str, Any]:
    schema = run.shards.schema
    train, valid = map(Rows.joined, zip(*run.shards.read_clients(), strict=True))
    task: dict[str, Any] = {
        "is_categorical": [column.is_categorical for column in schema.columns],
        "classes": len(schema.classes),
    }
    for part, rows in {"train": train, "valid": valid, "test": run.shards.read_test()}.items():
        rows = rows.take(np.argsort(rows.row_id))
        task |= {f"{part}_features": rows.features, f"{part}_target": rows.target}
    return task


if __name__ == "__main__":
    main()
