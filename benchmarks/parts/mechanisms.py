"""The mechanisms of differential privacy, each with its defaults, on validation rows.

This is how the default mechanism is chosen, so no test row is read. A figure is the mean over
several draws of the noise, on one split. Bounds come from the training rows.
"""

from collections.abc import Iterator
from contextlib import closing
from itertools import product
from statistics import mean
from typing import get_args

import numpy as np

from benchmarks import markdown
from benchmarks.workbench import Run, Workbench
from fedtab.federation.client import in_process
from fedtab.federation.learner import Federation
from fedtab.federation.rounds import run_rounds
from fedtab.metrics import score
from fedtab.settings.trees import Mechanism
from fedtab.trees.private import client, server

METRICS = {"adult": "auc", "cali": "r2"}
EPSILONS = (0.1, 1, 10)


def run(bench: Workbench) -> Iterator[str]:
    yield "### Mechanisms of differential privacy\n\nValidation scores for 10 clients."
    rows = []
    for (dataset, metric), is_masked in product(METRICS.items(), (False, True)):
        for mechanism in get_args(Mechanism):
            given = {"mechanism": mechanism, "secure_aggregation": is_masked}
            jobs = (bench.prepare(dataset, "gbdt", epsilon=e, **given) for e in EPSILONS)
            means = [mean(_scores(job, s)[metric] for s in range(bench.repeats)) for job in jobs]
            case = [dataset, metric, "yes" if is_masked else "no", mechanism]
            rows.append([*case, *(f"{value:.3f}" for value in means)])
    columns = ["Data", "Score", "Secure aggregation", "Mechanism"]
    yield markdown.table([*columns, *(f"ε = {epsilon}" for epsilon in EPSILONS)], rows)


def _scores(job: Run, seed: int) -> dict[str, float]:
    cohort, settings = job.cohort(seed), job.settings
    with (
        closing(in_process(client.start(cohort, settings))) as clients,
        closing(server.start(Federation(cohort.schema, clients, seed), settings)) as learner,
    ):
        run_rounds(learner, clients, settings.schedule())
    valid = [shard.valid for shard in cohort.shards]
    predicted = learner.model().predict(np.concatenate([rows.features for rows in valid]))
    return score(np.concatenate([rows.target for rows in valid]), predicted)
