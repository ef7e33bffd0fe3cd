"""A round of F-GBDT, against FedTree and against XGBoost without federation.

All use depth 6, 255 bins and a learning rate of 0.1. A sample is the mean round of a fresh
training, without the first round and so without finding the bins. Only fedtab validates. FedTree
is too slow for many rounds, so it meets a fedtab that trains as few. It starts from even odds and
the others from the class shares, so accuracies after a few rounds differ somewhat.
"""

from collections.abc import Iterator

from benchmarks import markdown
from benchmarks.clock import MissingError, Sample, alternate
from benchmarks.peers import frameworks, xgboost
from benchmarks.training import mean_rounds
from benchmarks.workbench import Workbench

FEDTREE, XGBOOST = "FedTree", "pooled XGBoost"
CASES = (  # data set, clients, rounds, peer, target
    ("adult", 10, 11, FEDTREE, 25),
    ("adult", 50, 11, FEDTREE, 75),
    ("adult", 10, 100, XGBOOST, 2),
    ("adult", 50, 100, XGBOOST, 3),
    ("forest", 10, 10, XGBOOST, 3),
    ("synthetic", 10, 4, XGBOOST, 3),
    ("femnist", 10, 4, XGBOOST, 3),
)


def run(bench: Workbench) -> Iterator[str]:
    yield "### Boosted trees\n\nA round is one tree, or one per class if there are more than two."
    times, targets = [], []
    for dataset, clients, rounds, peer, target in CASES:
        try:
            job = bench.prepare(dataset, "gbdt", clients, rounds=rounds, patience=None)
        except MissingError as reason:
            targets.append([dataset, clients, peer, f"missing: {reason}", "", "not measured"])
            continue
        samples: Iterator[Sample]
        if peer == FEDTREE:
            judge, samples = markdown.faster, frameworks.mean_rounds(job, "fedtree", bench.peers)
        else:
            judge, samples = markdown.within, xgboost.samples(job)
        timings = alternate({"fedtab": mean_rounds(job), peer: samples}, bench.repeats)
        rows = f"{job.shards.manifest['train_rows']:,}"
        times += markdown.timing_rows([dataset, rows, clients, rounds], timings)
        targets.append([dataset, clients, peer, *judge(timings["fedtab"], timings[peer], target)])
    columns = ["Data", "Training rows", "Clients", "Rounds", "Tool", "Seconds per round"]
    yield markdown.table([*columns, "Accuracy"], times)
    yield markdown.table(["Data", "Clients", "Against", *markdown.TARGET_COLUMNS], targets)
