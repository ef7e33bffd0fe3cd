"""A vertical tree under Paillier, against FedTree at its key length of 512 bits.

Two parties hold half of the columns each, the same for both tools. Both use depth 6 and
255 bins. A sample is the mean tree after the first, and so leaves out the keys and the bins.
FedTree's Python interface takes no key length, so the safe length is timed for fedtab alone.
"""

from collections.abc import Iterator

from benchmarks import markdown
from benchmarks.clock import alternate
from benchmarks.parts.boosting import FEDTREE
from benchmarks.peers import frameworks
from benchmarks.training import mean_rounds
from benchmarks.workbench import Run, Workbench

DATASET, PARTIES, ROUNDS, TARGET = "adult", 2, 2, 4
ROWS = 10_000  # on all of Adult, FedTree takes minutes for a tree
FEDTREE_KEY_BITS, SAFE_KEY_BITS = 512, 2048


def run(bench: Workbench) -> Iterator[str]:
    yield "### Vertical trees under Paillier"

    def prepare(**encryption: object) -> Run:
        settings = {"rounds": ROUNDS, "patience": None, **encryption}
        return bench.prepare(DATASET, "gbdt", PARTIES, "vertical", ROWS, **settings)

    short, safe = (
        prepare(encryption="paillier", key_bits=bits) for bits in (FEDTREE_KEY_BITS, SAFE_KEY_BITS)
    )
    ours, theirs = (f"{tool}, {FEDTREE_KEY_BITS} bits" for tool in ("fedtab", FEDTREE))
    contenders = {
        "fedtab, no encryption": mean_rounds(prepare()),
        ours: mean_rounds(short),
        theirs: frameworks.mean_rounds(short, "fedtree", bench.peers),
        f"fedtab, {SAFE_KEY_BITS} bits": mean_rounds(safe),
    }
    timings = alternate(contenders, bench.repeats)
    case = [DATASET, f"{short.shards.manifest['train_rows']:,}", PARTIES]
    columns = ["Data", "Training rows", "Parties", "Tool", "Seconds per tree", "Accuracy"]
    yield markdown.table(columns, markdown.timing_rows(case, timings))
    verdict = markdown.faster(timings[ours], timings[theirs], TARGET)
    yield markdown.table(
        ["Data", "Against", *markdown.TARGET_COLUMNS], [[DATASET, theirs, *verdict]]
    )
