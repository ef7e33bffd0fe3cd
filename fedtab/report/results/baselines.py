"""Finding the model that another is measured against."""

from collections.abc import Callable, Collection, Mapping, Sequence

from fedtab.registry import role_of
from fedtab.report.results.selection import Run, Selection
from fedtab.runs.record import Record

DEFAULT_ALGORITHMS = ("fedavg", "histogram", "newton", "mix")


class Baselines:
    """The models that others are measured against. Only models that have a record count."""

    def __init__(self, selection: Selection, is_baseline: Callable[[str], bool]) -> None:
        """is_baseline: takes the name of an algorithm."""
        self._examples = {record.model: record for record in selection.records}
        self.models = {
            model
            for model, record in self._examples.items()
            if is_baseline(record.settings.get("algorithm", ""))
        }

    def of(self, model: str, among: Collection[str]) -> str | None:
        """The baseline in `among` of the model's type with the most similar settings."""
        if model in self.models:
            return model
        if model not in self._examples:
            return None
        own = self._examples[model]
        differences = {
            name: sum(own.settings.get(key) != value for key, value in other.settings.items())
            for name in among
            if name in self.models and (other := self._examples[name]).model_type == own.model_type
        }
        return min(differences, key=differences.__getitem__, default=None)


def solo_baselines(selection: Selection) -> Baselines:
    return Baselines(selection, lambda algorithm: role_of(algorithm).is_alone)


def default_baselines(selection: Selection) -> Baselines:
    """The models that use their type's default federated algorithm."""
    return Baselines(selection, lambda algorithm: algorithm in DEFAULT_ALGORITHMS)


def finished_by_seed(models: Mapping[str, Sequence[Run]], model: str | None) -> dict[int, Record]:
    runs = models[model] if model else ()
    return {run.key.seed: run.record for run in runs if run.record and run.status == "ok"}
