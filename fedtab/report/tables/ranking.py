"""Which models may be called best, and which of them are."""

from collections.abc import Mapping

from fedtab.report.numbers import ScoreFormat
from fedtab.report.phrases import PERSONAL_NOTE
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.scores import Summary
from fedtab.report.results.selection import Selection


class Ranking:
    """Only federated models with one model for all clients compete."""

    def __init__(self, selection: Selection, models: set[str]) -> None:
        self.personal = models & selection.personal
        self.ranked = set(filter(selection.competes, models))
        self.baselines = {selection.roles[m] for m in models - self.ranked - self.personal}

    def best(self, summaries: Mapping[str, Summary], metric: str, form: ScoreFormat) -> set[str]:
        # The seed picks the test rows, so a mean that lacks a seed is a score on other rows.
        whole = {m: each for m, each in summaries.items() if m in self.ranked and each.complete}
        seeds = max((each.seeds for each in whole.values()), key=len, default=None)
        means = {
            model: summary.mean
            for model, summary in whole.items()
            if summary.seeds == seeds and summary.mean is not None
        }
        if len(means) < 2:
            return set()
        top = form((min if MEASURES[metric].is_error else max)(means.values()))
        return {model for model, mean in means.items() if form(mean) == top}

    def notes(self) -> list[str]:
        notes = []
        if len(self.ranked) > 1:
            notes.append(
                f"Bold: the best {'global ' if self.personal else ''}mean on the same data and "
                "clients, among two or more that have all their seeds. Means that print alike "
                "share it. It is no test of significance."
            )
        if any(role.is_pooled for role in self.baselines):
            notes.append("A centralised baseline pools the clients' rows and is not ranked.")
        if any(role.is_alone for role in self.baselines):
            notes.append("SOLO has only the label holder's columns and is not ranked.")
        return [*notes, PERSONAL_NOTE] if self.personal else notes
