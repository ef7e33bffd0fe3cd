"""Choosing the cells that a table prints in bold as the best."""

from collections.abc import Mapping

from fedtab.report.numbers import ScoreFormat
from fedtab.report.phrases import PERSONAL_NOTE
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.scores import Summary
from fedtab.report.results.selection import Selection


class Ranking:
    """Only federated global models are ranked: baselines and personal models are not."""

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
                f"Bold marks the best {'global ' if self.personal else ''}mean on the same data "
                "and clients. Only models with a score for every seed are ranked, and there must "
                "be at least two. Means that are equal as printed are all bold. Bold does not mean "
                "that a difference is significant."
            )
        if any(role.is_pooled for role in self.baselines):
            notes.append("A centralised baseline pools all clients' rows, so it is not ranked.")
        if any(role.is_alone for role in self.baselines):
            notes.append("SOLO trains on only the label holder's columns, so it is not ranked.")
        return [*notes, PERSONAL_NOTE] if self.personal else notes
