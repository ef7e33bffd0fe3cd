"""A round of each network on Adult, against pfl, Flower and the plain loop.

All start from the same weights, with the same encoded rows, batch size and fresh Adam, for one
local epoch. The first round is a warm-up that is not counted. fedtab and the plain loop take turns
round by round, and validate in every round. pfl and Flower only train, and run all their rounds
just before. Waiting for the loop makes a checkpoint fall due in most of fedtab's rounds.
"""

from collections.abc import Iterator
from contextlib import closing
from itertools import product

from benchmarks import markdown
from benchmarks.clock import Sample, Timing, Turns, alternate
from benchmarks.peers import frameworks, loop
from benchmarks.training import time_rounds
from benchmarks.workbench import Run, Workbench

NETWORKS = (("mlp", 32), ("resnet", 128), ("resnet", 32), ("tabnet", 128))  # with the batch size
CLIENTS = (10, 50)
# How many times as fast fedtab should be, by the number of clients.
AGAINST_PEERS, AGAINST_LOOP, UNDER_SKEW = {10: 6, 50: 8}, {10: 3, 50: 4}, {10: 1.5, 50: 3}


def run(bench: Workbench) -> Iterator[str]:
    rounds = 1 + bench.repeats
    yield f"### Networks on Adult\n\nAccuracy is on the test rows after {rounds} rounds."
    times, targets = [], []
    for partition, (model, batch), clients in product(("iid", "quantity-0.5"), NETWORKS, CLIENTS):
        job = bench.prepare("adult", model, clients, partition, rounds=rounds, batch_size=batch)
        others = {}
        goal = AGAINST_LOOP if partition == "iid" else UNDER_SKEW
        if (model, partition) == ("mlp", "iid"):
            goal = AGAINST_PEERS
            others["pfl"] = frameworks.rounds(job, "pfl", bench.peers)
            others["Flower"] = frameworks.rounds(job, "flower", bench.peers)
        ours, theirs = race(job, others)
        present = {name: timing for name, timing in theirs.items() if not timing.missing}
        fastest = min(present, key=lambda name: present[name].median)
        outcome = markdown.faster(ours, present[fastest], goal[clients])
        if len(present) < len(theirs):
            outcome[-1] += ", but a peer is missing"
        case = [job.label, batch, partition, clients]
        times += markdown.timing_rows(case, {"fedtab": ours, **theirs})
        targets.append([*case, fastest, *outcome])
    columns = ["Network", "Batch", "Partition", "Clients"]
    yield markdown.table([*columns, "Tool", "Seconds per round", "Accuracy"], times)
    yield markdown.table([*columns, "Fastest peer", *markdown.TARGET_COLUMNS], targets)


def race(job: Run, others: dict[str, Iterator[Sample]]) -> tuple[Timing, dict[str, Timing]]:
    before = alternate(others, job.settings.rounds)
    with closing(Turns({"plain loop": loop.samples(job)})) as turns:
        laps, record = time_rounds(job, between=turns.take)
    ours = Timing([Sample(seconds, record.scores["accuracy"]) for seconds in laps[1:]])
    theirs = turns.timings | before
    return ours, {name: Timing(t.samples[1:], t.missing) for name, t in theirs.items()}
