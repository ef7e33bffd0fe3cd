"""Which models may be called best, and which of them are."""

from collections.abc import Mapping

from fedtab.report.numbers import ScoreFormat
from fedtab.report.selection import Selection
from fedtab.report.summary import Summary
from fedtab.report.words import PERSONAL_NOTE


class Ranking:
    """Only federated models with one model for all clients compete."""

    def __init__(self, selection: Selection, models: set[str]) -> None:
        self.personal = models & selection.personal
        self.centralised = models & {
            record.model
            for record in selection.records
            if record.settings.get("algorithm") == "centralised"
        }
        self.ranked = models - self.personal - self.centralised

    def best(self, summaries: Mapping[str, Summary], metric: str, form: ScoreFormat) -> set[str]:
        # The seed picks the test rows, so a mean that lacks a seed is a score on other rows.
        means = {
            model: summary.mean
            for model, summary in summaries.items()
            if model in self.ranked and summary.complete and summary.mean is not None
        }
        if len(means) < 2:
            return set()
        top = form(min(means.values()) if metric == "mse" else max(means.values()))
        return {model for model, mean in means.items() if form(mean) == top}

    def notes(self) -> list[str]:
        notes = []
        if len(self.ranked) > 1:
            notes.append(
                f"Bold: the best {'global ' if self.personal else ''}mean on the same data and "
                "clients, among two or more that have all their seeds. Means that print alike "
                "share it. It is no test of significance."
            )
        if self.centralised:
            notes.append("A centralised baseline pools the clients' rows and is not ranked.")
        return [*notes, PERSONAL_NOTE] if self.personal else notes
