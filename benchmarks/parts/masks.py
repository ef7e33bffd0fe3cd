"""A round of F-GBDT with secure aggregation, against FedTree with its own.

The settings and the method are those of the part `boosting`. In fedtab every client builds its own
histograms and draws a mask for each number and peer; FedTree adds one number to a whole level.
"""

from collections.abc import Iterator

from benchmarks import markdown
from benchmarks.clock import alternate
from benchmarks.parts.boosting import FEDTREE
from benchmarks.peers import frameworks
from benchmarks.training import mean_rounds
from benchmarks.workbench import Workbench

DATASET, CLIENTS, ROUNDS, TARGET = "adult", 10, 11, 3
OURS = "fedtab"


def run(bench: Workbench) -> Iterator[str]:
    yield "### Boosted trees with secure aggregation"
    plain, masked = (
        bench.prepare(DATASET, "gbdt", CLIENTS, rounds=ROUNDS, patience=None, secure_aggregation=on)
        for on in (False, True)
    )
    contenders = {
        f"{OURS}, no masks": mean_rounds(plain),
        OURS: mean_rounds(masked),
        FEDTREE: frameworks.mean_rounds(masked, "fedtree", bench.peers),
    }
    timings = alternate(contenders, bench.repeats)
    case = [DATASET, f"{plain.shards.manifest['train_rows']:,}", CLIENTS, ROUNDS]
    columns = ["Data", "Training rows", "Clients", "Rounds", "Tool", "Seconds per round"]
    yield markdown.table([*columns, "Accuracy"], markdown.timing_rows(case, timings))
    verdict = [DATASET, CLIENTS, FEDTREE, *markdown.faster(timings[OURS], timings[FEDTREE], TARGET)]
    yield markdown.table(["Data", "Clients", "Against", *markdown.TARGET_COLUMNS], [verdict])
