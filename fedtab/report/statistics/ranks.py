"""Comparing models by their ranks over several data sets (Demšar, 2006).

Each combination of partition and client count is ranked separately.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy import stats

from fedtab.report.phrases import and_list, clients_phrase, first_few, nothing_note
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.selection import Division, Run, Selection
from fedtab.report.statistics.paired import LEVEL, scores_by_seed

FEWEST_DATASETS = 3
NO_RANKS = f"Ranking needs at least {FEWEST_DATASETS} data sets with scores for the same models."


@dataclass(frozen=True)
class RankTest:
    """mean_ranks: 1 is the best. p_value: of the hypothesis that all models rank alike.
    critical_difference: Nemenyi's least gap between two mean ranks that sets them apart.
    """

    mean_ranks: list[float]
    p_value: float
    critical_difference: float

    def are_apart(self, rank: float, other: float) -> bool:
        return self.p_value < LEVEL and abs(rank - other) > self.critical_difference


def rank_test(merits: np.ndarray) -> RankTest:
    """merits: [data sets, models], the higher the better. Equal ones share their ranks."""
    datasets, models = merits.shape
    ranks = stats.rankdata(-merits, axis=1)
    if not np.ptp(ranks):
        p_value = 1.0
    elif models == 2:  # Friedman's test is then the sign test
        wins, losses = (int((ranks[:, model] == 1).sum()) for model in (0, 1))
        p_value = stats.binomtest(wins, wins + losses).pvalue
    else:
        p_value = stats.friedmanchisquare(*ranks.T).pvalue
    quantile = stats.studentized_range.ppf(1 - LEVEL, models, np.inf) / math.sqrt(2)
    critical = quantile * math.sqrt(models * (models + 1) / (6 * datasets))
    return RankTest(ranks.mean(axis=0).tolist(), float(p_value), float(critical))


@dataclass(frozen=True)
class Ranks:
    """ranks: by model, the best first. left_out: the data sets that lack a model or a score."""

    partition: str
    clients: int | str
    datasets: list[str]
    left_out: list[str]
    ranks: dict[str, float]
    test: RankTest

    @property
    def title(self) -> str:
        return f"{self.partition}, {clients_phrase(self.clients)}"

    @property
    def behind(self) -> list[str]:
        """The models that are clearly behind the first."""
        first = min(self.ranks.values())
        return [model for model, rank in self.ranks.items() if self.test.are_apart(rank, first)]

    def runs(self, selection: Selection, model: str) -> list[Run]:
        """Those behind a model's rank."""
        divisions = (Division(name, self.partition, self.clients) for name in self.datasets)
        return [run for division in divisions for run in selection.divisions[division][model]]


def mean_ranks(selection: Selection) -> list[Ranks]:
    groups: dict[tuple[str, int | str], dict[str, Mapping[str, Sequence[Run]]]] = {}
    for (dataset, partition, clients), by_model in selection.divisions.items():
        competing = {model: runs for model, runs in by_model.items() if selection.competes(model)}
        groups.setdefault((partition, clients), {})[dataset] = competing
    found = []
    for (partition, clients), planned in groups.items():
        models = _shared_models([list(each) for each in planned.values()])
        merits = {
            dataset: row
            for dataset, runs in planned.items()
            if (
                row := _merits([runs.get(model, ()) for model in models], selection.metric(dataset))
            )
        }
        if len(merits) >= FEWEST_DATASETS and len(models) > 1:
            test = rank_test(np.array(list(merits.values())))
            ranks = dict(sorted(zip(models, test.mean_ranks, strict=True), key=lambda r: r[1]))
            left_out = [dataset for dataset in planned if dataset not in merits]
            found.append(Ranks(partition, clients, list(merits), left_out, ranks, test))
    return found


def rank_notes(selection: Selection, groups: Sequence[Ranks]) -> list[str]:
    notes = [
        "On each data set, the federated global models are ranked by their mean headline score "
        "over the seeds that they share. Rank 1 is the best, and a model that diverged comes last. "
        "Friedman's test shows whether the ranks differ at all. Nemenyi's critical difference, at "
        "5%, shows which models differ. Both need many data sets to detect a difference."
    ]
    if gaps := [f"{and_list(each.left_out)} ({each.title})" for each in groups if each.left_out]:
        notes.append(
            f"Data sets left out because a model or score is missing: {first_few(gaps, 6)}."
        )
    ranked = [run for each in groups for model in each.ranks for run in each.runs(selection, model)]
    return [*notes, *filter(None, [nothing_note(selection, ranked)])]


def _shared_models(planned: Sequence[list[str]]) -> list[str]:
    """Ranking needs every model on every data set. Pick the models that cover the most pairs."""

    def cells(models: list[str]) -> int:
        datasets = sum(set(models) <= set(each) for each in planned)
        return len(models) * datasets * (datasets >= FEWEST_DATASETS and len(models) > 1)

    everywhere = [model for model in planned[0] if all(model in each for each in planned)]
    return max([everywhere, *planned], key=cells)


def _merits(models: Sequence[Sequence[Run]], metric: str) -> list[float]:
    """Each model's mean over the shared seeds, higher being better. Empty if no seed is shared."""
    scores = [scores_by_seed(runs, metric) for runs in models]
    diverged = [any(run.status == "diverged" for run in runs) for runs in models]
    steady = [set(own) for own, blew_up in zip(scores, diverged, strict=True) if not blew_up]
    if not steady or not (seeds := set.intersection(*steady)):
        return []
    means = [
        -math.inf if blew_up else MEASURES[metric].gain(fmean(own[seed] for seed in seeds), 0)
        for own, blew_up in zip(scores, diverged, strict=True)
    ]
    return [float(f"{mean:.10g}") for mean in means]  # rounding errors must not break a tie
