"""Choosing a model, and the run to predict with, by validation loss. Test scores are not used."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from fedtab.report.results.baselines import finished_by_seed
from fedtab.report.results.files import read_history
from fedtab.report.results.selection import Division, Run, Selection
from fedtab.runs.record import Record

LOSS_OF_TASK = {"classification": "log_loss", "regression": "mse"}
DIVERGED = "diverged on some seed"
PRIVATE = "is private and so has no validation loss"
# Reasons to prefer another model, the mildest first. Only the models with the mildest are compared.
HANDICAPS = ("", DIVERGED, "has a model for each site", PRIVATE, "has no validation loss")


@dataclass(frozen=True)
class Choice:
    """run: the model's first that finished. The seed with the lowest loss would only be the one
        with the easiest validation rows.
    records: of all its finished runs, by seed.
    rivals: the other models that it was compared with.
    passed_over: the finished models that were not considered, with the reason.
    """

    run: Run
    records: dict[int, Record]
    rivals: list[str]
    passed_over: dict[str, str]

    @property
    def model(self) -> str:
        return self.run.key.model

    @property
    def record(self) -> Record:
        return self.records[self.run.key.seed]


def recommend(selection: Selection, division: Division) -> Choice | None:
    return choose(
        selection, division, filter(selection.is_federated, selection.divisions[division])
    )


def choose(selection: Selection, division: Division, models: Iterable[str]) -> Choice | None:
    """The one with the lowest validation loss. None if there is nothing to choose by."""
    runs = selection.divisions[division]
    finished = {m: own for m in models if (own := [run for run in runs[m] if run.status == "ok"])}
    losses = validation_losses(selection, finished)
    handicaps = {m: _handicap(selection, runs[m], bool(losses[m])) for m in finished}
    least = min(handicaps.values(), key=HANDICAPS.index, default="")
    candidates = {model: losses[model] for model in finished if handicaps[model] == least}
    if not any(candidates.values()) and len(candidates) != 1:
        return None
    best = _lowest(candidates)
    return Choice(
        run=finished[best][0],
        records=finished_by_seed(runs, best),
        rivals=[model for model in candidates if model != best],
        passed_over={model: why for model, why in handicaps.items() if why != least},
    )


def validation_losses(
    selection: Selection, finished: Mapping[str, Sequence[Run]]
) -> dict[str, dict[int, float]]:
    """By model and seed, on one scale.

    Records up to 0.2.0 lack the stored model's loss. With any of those, all losses come from the
    histories, at the round that was kept.
    """
    records = {m: [run.record for run in runs if run.record] for m, runs in finished.items()}
    stored = {
        model: {r.seed: r.valid_scores[LOSS_OF_TASK[r.data.task]] for r in own if has_loss(r)}
        for model, own in records.items()
    }
    if all(has_loss(r) or "privacy" in r.details for own in records.values() for r in own):
        return stored
    return {
        model: {
            run.key.seed: point.value
            for run in runs
            for point in read_history(selection, run, "valid_loss")
            if run.record and point.round == run.record.costs["best_round"]
        }
        for model, runs in finished.items()
    }


def has_loss(record: Record) -> bool:
    return LOSS_OF_TASK[record.data.task] in record.valid_scores


def predict_command(selection: Selection, run: Run) -> str:
    folder, files = selection.root / run.key.folder, ["new.csv", "--output", "scored.csv"]
    if run.is_at_sites and run.key.partition == "vertical":
        files = []  # each party has its own columns of the new rows
    elif run.is_at_sites and (key := run.key).model in selection.personal:  # as a site stores it
        folder = Path("runs", selection.root.name, key.dataset, key.model, str(key.seed))
    return shlex.join(["fedtab", "predict", folder.as_posix(), *files])


def _handicap(selection: Selection, runs: Sequence[Run], is_validated: bool) -> str:
    is_private = any(run.record and "privacy" in run.record.details for run in runs)
    applies = (
        True,
        any(run.status == "diverged" for run in runs),
        runs[0].key.model in selection.personal,  # its loss doesn't compare with a global one
        is_private,
        not (is_validated or is_private),
    )
    return [why for why, holds in zip(HANDICAPS, applies, strict=True) if holds][-1]


def _lowest(losses: Mapping[str, Mapping[int, float]]) -> str:
    """The model that wins most pairs on shared seeds. With equal seeds it has the lowest mean."""
    wins: Counter[str] = Counter()
    for a, b in combinations(losses, 2):
        if excess := sum(losses[a][s] - losses[b][s] for s in losses[a] if s in losses[b]):
            wins[b if excess > 0 else a] += 1
    return max(losses, key=wins.__getitem__)
