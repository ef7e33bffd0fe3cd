"""FedTab under label skew, with the details of training that the benchmark paper leaves open.

    python -m benchmarks.tabnet_skew benchmarks/shortfalls.yaml [FILE...]

Each variant is unmodified pytorch-tabnet in the plain loop, with Adam. It prints the test accuracy
after the round with the best validation accuracy.
"""

import sys
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor

from benchmarks import markdown
from benchmarks.plain_loop import PlainLoop
from benchmarks.workbench import Run, prepare_run
from fedtab.runs.grid import RunKey
from fedtab.settings.nets import TabNetSettings
from fedtab.study.plan import Plan
from fedtab.study.study import read_study

CASES = (("heart", "labels-1"), ("agaricus", "labels-1"), ("femnist", "labels-3"))
SETTINGS = TabNetSettings.model_validate({"rounds": 40, "batch_size": 64})
VARIANTS = {
    "As in fedtab": (),
    "Clients keep Adam's state between rounds": ("kept",),
    "BatchNorm uses the scored rows' own statistics": ("batch",),
    "BatchNorm stays in evaluation mode": ("frozen",),
    "Adam's state kept, and BatchNorm in evaluation mode": ("kept", "frozen"),
}


class Variant(PlainLoop):
    def __init__(self, run: Run, changes: tuple[str, ...]) -> None:
        super().__init__(run.cohort(), SETTINGS)
        self.changes = changes
        self._states: dict[int, dict] = defaultdict(lambda: defaultdict(dict))

    def start_client(self, client: int) -> torch.optim.Optimizer:
        optimizer = super().start_client(client)
        if "kept" in self.changes:
            optimizer.state = self._states[client]  # type: ignore[assignment]
        if "frozen" in self.changes:
            self.network.eval()
        return optimizer

    @torch.no_grad()
    def accuracy(self, inputs: Tensor, targets: Tensor) -> float:
        order = torch.randperm(len(targets))  # so that a batch does not hold one client's rows
        state = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
        outputs, _ = self.network.train("batch" in self.changes)(inputs[order])
        self.network.load_state_dict(state)
        return float((outputs.argmax(1) == targets[order]).double().mean())


def score(run: Run, changes: tuple[str, ...]) -> float:
    torch.manual_seed(0)
    loop, scores = Variant(run, changes), []
    valid = [torch.cat(parts) for parts in zip(*loop.valid, strict=True)]
    test, loop.valid = loop.tensors(run.shards.read_test()), []
    for number in range(1, SETTINGS.rounds + 1):
        loop.train_round(number)
        scores.append((loop.accuracy(*valid), loop.accuracy(*test)))
    return max(scores, key=lambda both: both[0])[1]


def main() -> None:
    plan = Plan(read_study(*map(Path, sys.argv[1:])))
    runs = [prepare_run(plan, RunKey(*case, 10, "tabnet", 0)) for case in CASES]
    rows = [
        [name, *(f"{100 * score(run, own):.1f}" for run in runs)] for name, own in VARIANTS.items()
    ]
    print(markdown.table(["Variant", *map(", ".join, CASES)], rows))


if __name__ == "__main__":
    main()
