"""Choosing the run to predict with, by validation loss. Test scores are not used."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from fedtab.report.results.files import read_history
from fedtab.report.results.selection import Division, Run, Selection

PRIVATE = "is private and so has no validation loss"
# Reasons to prefer another model, the mildest first. Only the models with the mildest are compared.
HANDICAPS = ("", "diverged on some seed", "is personal", PRIVATE, "has no validation loss")


@dataclass(frozen=True)
class Recommendation:
    """passed_over: the finished federated models that were not considered, with the reason."""

    run: Run
    command: str
    is_validated: bool
    had_rivals: bool
    passed_over: dict[str, str]


def recommend(selection: Selection, division: Division) -> Recommendation | None:
    """The first finished run of the federated model with the lowest validation loss.

    Picking the seed with the lowest loss would only pick the easiest validation rows.
    """
    runs = selection.divisions[division]
    finished = {
        model: own
        for model in filter(selection.is_federated, runs)
        if (own := [run for run in runs[model] if run.status == "ok"])
    }
    losses = {model: _losses(selection, own) for model, own in finished.items()}
    handicaps = {m: _handicap(selection, runs[m], bool(losses[m])) for m in finished}
    least = min(handicaps.values(), key=HANDICAPS.index, default="")
    rivals = {model: losses[model] for model in finished if handicaps[model] == least}
    is_validated = any(rivals.values())
    if not is_validated and len(rivals) != 1:
        return None
    run = finished[_lowest(rivals)][0]
    command = shlex.join(["fedtab", "predict", *_arguments(selection, run)])
    passed_over = {model: why for model, why in handicaps.items() if why != least}
    return Recommendation(run, command, is_validated, len(rivals) > 1, passed_over)


def _arguments(selection: Selection, run: Run) -> list[str]:
    folder = selection.root / run.key.folder
    if run.is_at_sites and run.key.partition == "vertical":
        return [folder.as_posix()]  # each party has its own columns of the new rows
    if run.is_at_sites and (key := run.key).model in selection.personal:  # as a site stores it
        folder = Path("runs", selection.root.name, key.dataset, key.model, str(key.seed))
    return [folder.as_posix(), "new.csv", "--output", "scored.csv"]


def _handicap(selection: Selection, runs: Sequence[Run], has_loss: bool) -> str:
    is_private = any(run.record and "privacy" in run.record.details for run in runs)
    applies = (
        True,
        any(run.status == "diverged" for run in runs),
        runs[0].key.model in selection.personal,  # its loss doesn't compare with a global one
        is_private,
        not (has_loss or is_private),
    )
    return [why for why, holds in zip(HANDICAPS, applies, strict=True) if holds][-1]


def _lowest(losses: Mapping[str, Mapping[int, float]]) -> str:
    """The model that wins most pairs on shared seeds. With equal seeds it has the lowest mean."""
    wins: Counter[str] = Counter()
    for a, b in combinations(losses, 2):
        if excess := sum(losses[a][s] - losses[b][s] for s in losses[a] if s in losses[b]):
            wins[b if excess > 0 else a] += 1
    return max(losses, key=wins.__getitem__)


def _losses(selection: Selection, runs: list[Run]) -> dict[int, float]:
    """By seed, the validation loss of the round that was kept."""
    return {
        run.key.seed: point.value
        for run in runs
        for point in read_history(selection, run, "valid_loss")
        if run.record and point.round == run.record.costs["best_round"]
    }
