"""The runs of the other parts, and FedTab on FEMNIST's shape, beside the last release.

The two versions take turns round by round. A time is the mean of the rounds after the first, which
holds the set-up. A forest grows many trees at once, so its time is that of the whole run.
"""

from collections.abc import Iterator
from itertools import product
from statistics import mean

from benchmarks import markdown
from benchmarks.clock import MissingError, Sample, Timing
from benchmarks.parts.networks import CLIENTS, NETWORKS
from benchmarks.release import RELEASE, Case, Outcome, in_step, versions
from benchmarks.workbench import Workbench

NO_SLOWER, HALF = 1.1, 0.5
ALL_ROUNDS = {"patience": None}
VERTICAL = ("adult", "gbdt", 2, "vertical", 10_000)
TEN_TIMES = (10, "iid", 488_420)
WIDE = Case(("femnist", "tabnet"), {"rounds": 4})
CASES = [
    WIDE,
    *(Case(("femnist", model), {"rounds": 4}) for model in ("resnet", "mlp")),
    *(
        Case(("adult", model, clients, partition), {"rounds": 6, "batch_size": batch})
        for partition, (model, batch), clients in product(
            ("iid", "quantity-0.5"), NETWORKS, CLIENTS
        )
    ),
    *(Case(("adult", "gbdt", n), {"rounds": 100, **ALL_ROUNDS}) for n in (10, 50, 1000)),
    *(Case((name, "gbdt"), {"rounds": 6}) for name in ("forest", "synthetic", "femnist")),
    *(Case(("adult", "rf"), {"trees": 100, "depth": depth}) for depth in (7, 12)),
    Case(("adult", "gbdt"), {"rounds": 60, "secure_aggregation": True}),
    Case(VERTICAL, {"rounds": 100}),
    Case(VERTICAL, {"rounds": 5, "encryption": "paillier", "key_bits": 512}),
    Case(VERTICAL, {"rounds": 2, "encryption": "paillier"}),
    *(Case(("adult", model, 1000), {"rounds": 4}) for model in ("mlp", "tabnet")),
    Case(("adult", "gbdt", *TEN_TIMES), {"rounds": 20}),
    Case(("adult", "mlp", *TEN_TIMES), {"rounds": 3}),
    *(Case(("heart", model), {"rounds": 300, **ALL_ROUNDS}) for model in ("gbdt", "mlp")),
]


def run(bench: Workbench) -> Iterator[str]:
    yield f"### Seconds per round beside release {RELEASE}"
    rows = []
    with versions(bench.datasets) as sides:
        for case in CASES:
            settings = (f"{key}: {value}" for key, value in case.settings.items())
            names = [", ".join(map(str, case.arguments)), ", ".join(settings)]
            try:
                before, now = (_timing(outcome, case) for outcome in in_step(sides, case))
            except MissingError as reason:
                rows.append([*names, f"missing: {reason}", "", "", "", "not measured"])
                continue
            verdict = markdown.within(now, before, HALF if case is WIDE else NO_SLOWER)
            rows.append([*names, f"{before.median:#.3g}", f"{now.median:#.3g}", *verdict])
    yield markdown.table(["Run", "Settings", RELEASE, "Now", *markdown.TARGET_COLUMNS], rows)


def _timing(outcome: Outcome, case: Case) -> Timing:
    return Timing([Sample(mean(outcome.laps if "trees" in case.settings else outcome.laps[1:]))])
