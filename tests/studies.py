"""Small studies, and their jobs run in this process."""

from pathlib import Path

import numpy as np
import pandas as pd

from fedtab.data.partition import partition
from fedtab.ingest.preprocess import preprocess
from fedtab.runs.training import train
from fedtab.study.plan import Plan
from fedtab.study.study import load_study

MODELS = ["mlp", "resnet", "tabnet", "rf", "gbdt", "xgb"]
SHORT = {name: {"trees" if name == "rf" else "rounds": 3} for name in MODELS}


def visits(rows=300, seed=0):
    """A clinic's table: sites, returning patients, categories and gaps."""
    rng = np.random.default_rng(seed)
    age, dose = rng.integers(20, 90, rows), rng.normal(5, 2, rows).round(2)
    ward = rng.choice(["Zürich", "east", "west"], rows)
    risk = (age - 55) / 20 + (ward == "east") + rng.normal(0, 0.3, rows)
    patient = rng.integers(0, rows // 2, rows)
    return pd.DataFrame(
        {
            "age": age,
            "dose": np.where(rng.random(rows) < 0.1, np.nan, dose),
            "ward": np.where(rng.random(rows) < 0.05, None, ward),
            "hospital": np.array(["A", "B", "C", "NA"])[patient % 4],
            "patient": patient,
            "outcome": np.array(["home", "stay", "transfer"])[np.digitize(risk, [0, 1])],
            "days": (10 + 3 * risk).round(1),
        }
    )


def clinic(**changes):
    entry = {"path": "visits.csv", "target": "outcome", "task": "classification"}
    return {**entry, "client_column": "hospital", "drop": ["patient", "days"], **changes}


def study_of(experiment=(), **keys):
    experiment = {"datasets": ["clinic"], "models": ["gbdt"], "clients": [3], **dict(experiment)}
    study = {"name": "t", "seeds": [0], "experiments": [experiment], "models": dict(SHORT)}
    return {**study, "datasets": {"clinic": clinic()}, **keys}


def plan_of(experiment=(), keep_outdated=False, **keys):
    """Plan in the working folder, where `visits.csv` is written if it is missing."""
    if not Path("visits.csv").exists():
        visits().to_csv("visits.csv", index=False)
    return Plan(load_study(study_of(experiment, **keys), [Path("study.yaml")]), keep_outdated)


def make_shards(run):
    shards, data = run.sources[0], run.sources[0].sources[0]
    folder = Path(data.output).parent
    if not Path(data.output).exists():
        paths = list(map(Path, data.context["paths"]))
        preprocess(data.settings, paths, folder, data.stamp.summary())
    if not Path(shards.output).exists():
        partition(shards.settings, folder, Path(shards.output).parent, shards.stamp.summary())
    return Path(shards.output).parent


def make_run(run):
    folder, own_file = Path(run.output).parent, run.context["algorithm_file"]
    return train(
        run.settings, make_shards(run), folder, run.stamp.summary(), algorithm_file=own_file
    )


# The example in the manual of release 0.2.0.
LEGACY_MEDIAN = '''import torch
from pydantic import Field

from fedtab.algorithm import AlgorithmSettings, FedAvg


class Median(FedAvg):
    """Move each number of the model by the median of the clients' updates."""

    class Settings(AlgorithmSettings):
        step: float = Field(1.0, gt=0, le=1)

    def run_round(self, model, number):
        updates = []
        for stack in self.trainer.participants(number):
            trained = self.train_locally(stack, model, number)
            has_rows = stack.rows[:, 0] > 0
            updates.append(self.channel.gather(trained[has_rows] - model))
        updates = torch.cat(updates)
        if len(updates):
            median = updates.median(dim=0).values
            self.log["spread"] = (updates - median).abs().mean()
            model = model + self.settings.step * median
        return self.channel.broadcast(model)
'''
