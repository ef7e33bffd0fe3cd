"""The recommended model of one data set, with all that the answer and the model card measure."""

from dataclasses import dataclass
from functools import cached_property

from fedtab.report.results.decisions import RunDecision, decision_of
from fedtab.report.results.selection import Division, Run, Selection
from fedtab.report.statistics.gains import Contrast, against_best_alone
from fedtab.report.statistics.intervals import Design, Estimate, design_of, score
from fedtab.report.statistics.recommendation import Choice, choose, recommend


@dataclass(frozen=True)
class Case:
    selection: Selection
    division: Division
    choice: Choice

    @property
    def label(self) -> str:
        return self.selection.styles[self.choice.model].label

    @property
    def runs(self) -> dict[str, list[Run]]:
        """Those of all models of the division."""
        return self.selection.divisions[self.division]

    @property
    def metric(self) -> str:
        return self.selection.metric(self.division.dataset)

    @property
    def is_vertical(self) -> bool:
        return self.division.partition == "vertical"

    @cached_property
    def design(self) -> Design:
        return design_of(self.choice.record.data)

    @cached_property
    def overall(self) -> Estimate | None:
        """The headline score on all test rows together."""
        return score(self.choice.records, self.metric)

    @property
    def scored_on(self) -> str:
        """What `overall` and the differences between models are measured on."""
        is_by_site = self.overall and self.overall.sites
        return "as a mean over the held-out sites" if is_by_site else "on all test rows together"

    @cached_property
    def alone(self) -> Contrast | None:
        return against_best_alone(self.selection, self.division, self.choice.model)

    @cached_property
    def pooled(self) -> Choice | None:
        return choose(self.selection, self.division, self.models("pooled"))

    @cached_property
    def decision(self) -> RunDecision | None:
        return decision_of(self.selection, self.choice.run)

    def models(self, training: str) -> list[str]:
        """training: as in `Role`."""
        return [model for model in self.runs if self.selection.roles[model].training == training]


def case_of(selection: Selection, dataset: str) -> Case | None:
    division = selection.main_division(dataset)
    choice = recommend(selection, division)
    return Case(selection, division, choice) if choice else None
