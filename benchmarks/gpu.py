"""A round of each network on a GPU, beside one CPU core: `python -m benchmarks.gpu`.

The rows are random, in the shape of Adult's encoded training rows, so no data set is needed. Times
are wall seconds, because a GPU's work is no CPU time. Every round ends with its validation loss on
the host, so none leaves work behind. The first round is a warm-up that is not counted.
"""

import os
import time
from statistics import median
from typing import Any

import numpy as np
import torch

from benchmarks.plain_loop import PlainLoop
from fedtab.data.schema import Column, Rows, Schema
from fedtab.federation.client import Cohort, Shard, in_process
from fedtab.federation.learner import Federation
from fedtab.nets import client, server
from fedtab.nets.stack.graphs import SWITCH
from fedtab.settings.models import model_settings

ROWS, COLUMNS, ROUNDS = 39_000, 105, 4
NETWORKS = (("mlp", 32), ("resnet", 32), ("resnet", 128), ("tabnet", 128))  # with the batch size


def random_cohort(clients: int) -> Cohort:
    features = np.random.default_rng(0).normal(size=(ROWS, COLUMNS)).astype(np.float32)
    rows = Rows(features, (features[:, :5].sum(axis=1) > 0).astype(np.int64), np.arange(ROWS))
    parts = (np.split(own, [len(own) // 10]) for own in np.array_split(rows.row_id, clients))
    shards = [Shard(rows.take(train), rows.take(valid)) for valid, train in parts]
    schema = Schema(tuple(Column(f"x{k}") for k in range(COLUMNS)), "y", ("no", "yes"))
    return Cohort(schema, shards, range(clients), clients, seed=0)


def stacked(cohort: Cohort, settings: Any, device: str, graphs: bool = False) -> Any:
    os.environ[SWITCH] = str(int(graphs))
    settings = settings.model_copy(update={"device": device})
    clients = in_process(client.start(cohort, settings))
    return server.start(Federation(cohort.schema, clients, cohort.seed), settings)


def plain_on_cuda(cohort: Cohort, settings: Any) -> PlainLoop:
    loop = PlainLoop(cohort, settings)
    loop.network.cuda()
    for module in loop.network.modules():  # pytorch-tabnet keeps this one outside its buffers
        if hasattr(module, "group_attention_matrix"):
            module.group_attention_matrix = module.group_attention_matrix.cuda()
    loop.train, loop.valid = (
        [(x.cuda(), y.cuda()) for x, y in p] for p in (loop.train, loop.valid)
    )
    return loop


def timed(trainer: Any) -> str:
    laps = []
    for number in range(1, ROUNDS + 1):
        started = time.perf_counter()
        loss = trainer.train_round(number).loss
        laps.append(time.perf_counter() - started)
    return f"{median(laps[1:]):.3f} ({loss:.3f})"


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a GPU, and torch finds none.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}.")
    print("Seconds per round, with the last validation loss.\n")
    print("| Network | Batch | Clients | CPU | CUDA | CUDA graphs | Plain CUDA loop |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for clients in (10, 50):
        cohort = random_cohort(clients)
        for name, batch in NETWORKS:
            settings = model_settings(name, {"batch_size": batch})
            cells = [
                timed(stacked(cohort, settings, "cpu")),
                timed(stacked(cohort, settings, "cuda")),
                timed(stacked(cohort, settings, "cuda", graphs=True)),
                timed(plain_on_cuda(cohort, settings)),
            ]
            print(f"| {name} | {batch} | {clients} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
