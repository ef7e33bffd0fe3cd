"""The importances of one data set's columns, by model, over the seeds that were explained."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fedtab.report.numbers import ScoreFormat
from fedtab.report.phrases import clients_phrase, counted, first_few
from fedtab.report.results.selection import Division, Selection
from fedtab.runs.explanations import FOLDER, Explanation, read_explanations

KINDS = {"permutation": "Permutation", "gain": "Split gain", "mask": "TabNet's masks"}
MEANINGS = {
    "permutation": (
        "Permutation: the percentage points of R² that a model loses on validation rows when a "
        "column is shuffled. For classification, R² is computed on the probabilities. Correlated "
        "columns can share or hide their importance, and importance does not show cause."
    ),
    "gain": "Split gain: a column's share of the total gain of all splits in training.",
    "mask": "Masks: a column's share of TabNet's attention.",
}
FEW_ROWS = 1000
IN_POINTS = ScoreFormat("", unit=0.01, decimals=1)
WITHIN_CLIENTS = "For a personal model, columns are shuffled within each client."


@dataclass
class Importances:
    """by_seed: by kind and model, [seeds, columns]. Models keep the study's order.
    divisions: where each model's explained runs were trained.
    reasons: why a model has no permutation importance.
    valid_rows: the fewest that an explained run had.
    """

    selection: Selection
    columns: list[str] = field(default_factory=list)
    by_seed: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    divisions: dict[str, Division] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    valid_rows: int = 0

    @cached_property
    def values(self) -> dict[str, dict[str, np.ndarray]]:
        """Means over the seeds."""
        return {
            kind: {model: seeds.mean(axis=0) for model, seeds in models.items()}
            for kind, models in self.by_seed.items()
        }

    @cached_property
    def ranked(self) -> list[int]:
        """Column numbers by mean importance over the models, for the first available kind."""
        models = next(iter(self.values.values()), None)
        if models is None:
            return []
        return np.argsort(-np.mean([*models.values()], axis=0), kind="stable").tolist()

    def notes(self) -> list[str]:
        notes = [MEANINGS[kind] for kind in self.by_seed]
        if 0 < self.valid_rows < FEW_ROWS:
            rows = counted(self.valid_rows, "validation row")
            notes.append(f"With only {rows} per seed, small values and their order may be noise.")
        if self.selection.personal & set(self.by_seed.get("permutation", ())):
            notes.append(WITHIN_CLIENTS)
        origins = {model: self._origin(model) for model in self.divisions}
        for origin, labels in self._labels_by(origins).items():
            whose = f" ({first_few(labels, 6)})" if len(set(origins.values())) > 1 else ""
            notes.append(f"From {origin}{whose}.")
        for reason, labels in self._labels_by(self.reasons).items():
            notes.append(f"No permutation importance ({first_few(labels, 6)}): {reason}.")
        return notes

    def _origin(self, model: str) -> str:
        _, partition, clients = self.divisions[model]
        seeds = max(len(models.get(model, ())) for models in self.by_seed.values())
        return f"{counted(seeds, 'seed')} with partition {partition}, {clients_phrase(clients)}"

    def _labels_by(self, phrases: dict[str, str]) -> dict[str, list[str]]:
        labels: dict[str, list[str]] = {}
        for model, phrase in phrases.items():
            labels.setdefault(phrase, []).append(self.selection.labels[model])
        return labels


def read_importances(selection: Selection, dataset: str) -> Importances:
    stored = {
        explanation.run: explanation
        for path in sorted((selection.root / FOLDER / dataset).glob("[!.]*.json"))
        for explanation in read_explanations(path)
    }
    runs = [run for run in selection.runs if run.key.dataset == dataset]
    planned = {run.key.model for run in runs}
    current: dict[str, list[Explanation]] = {m: [] for m in selection.labels if m in planned}
    result = Importances(selection)
    for run in runs:
        found = stored.get(run.key.folder)
        # In an unfinished study, the stored explanation may be of an earlier training of this run.
        if found and run.record and found.stamp == run.record.stamp:
            current[run.key.model].append(found)
            if found.importances:
                result.columns, result.divisions[run.key.model] = found.columns, run.division
                result.valid_rows = min(result.valid_rows or found.valid_rows, found.valid_rows)
    for kind in KINDS:
        for model, explanations in current.items():
            if seeds := [e.importances[kind] for e in explanations if kind in e.importances]:
                result.by_seed.setdefault(kind, {})[model] = np.array(seeds)
            elif kind == "permutation":
                reasons = (explanation.reason for explanation in explanations)
                result.reasons[model] = next(reasons, "it has not been explained yet")
    return result
