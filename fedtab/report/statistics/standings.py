"""Which federated model leads on one division, and which others it clearly beats."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

from fedtab.report.results.baselines import finished_by_seed
from fedtab.report.results.selection import Division, Selection
from fedtab.report.statistics.intervals import difference
from fedtab.report.statistics.paired import BySeed, Difference, scores_by_seed, with_holm


@dataclass(frozen=True)
class Standings:
    """scores: of the federated global models that have any, the leader first.
    leads: the leader's advantage over each of the others; None if they share no seed.
    absent: the models that would compete, but have no score.
    """

    metric: str
    scores: Mapping[str, BySeed]
    leads: Mapping[str, Difference | None]
    absent: list[str]

    @property
    def leader(self) -> str | None:
        return next(iter(self.scores), None)

    @property
    def firsts(self) -> list[str]:
        """The leader, and the models with the same mean."""
        tied = [model for model, lead in self.leads.items() if lead and not lead.mean]
        return [*list(self.scores)[:1], *tied]

    @property
    def beaten(self) -> list[str]:
        return [m for m, lead in self.leads.items() if lead and lead.is_clear and lead.mean > 0]

    @property
    def has_winner(self) -> bool:
        return 0 < len(self.beaten) == len(self.leads)

    @property
    def is_tested(self) -> bool:
        return any(lead and lead.p_value is not None for lead in self.leads.values())


def standings(selection: Selection, division: Division) -> Standings:
    metric = selection.metric(division.dataset)
    runs = {m: each for m, each in selection.divisions[division].items() if selection.competes(m)}
    scores = {m: found for m, each in runs.items() if (found := scores_by_seed(each, metric))}
    absent = [model for model in runs if model not in scores]
    if not scores:
        return Standings(metric, {}, {}, absent)
    records = {model: finished_by_seed(runs, model) for model in scores}
    pairs = {(a, b): difference(records[a], records[b], metric) for a, b in combinations(scores, 2)}
    # By wins on shared seeds: with equal seeds that is the order of the means, and with unequal
    # ones no model profits from an easy test set.
    wins = Counter(a if d.mean > 0 else b for (a, b), d in pairs.items() if d and d.mean)
    order = sorted(scores, key=lambda model: (-wins[model], -len(scores[model])))
    # A model that diverged leads only if all did: its mean leaves out its worst seeds.
    steady = (m for m in order if all(run.status != "diverged" for run in runs[m]))
    leader = next(steady, order[0])
    order.remove(leader)
    # The leader was picked by these very scores, so every pair could have been the one tested.
    family = {}
    for (a, b), lead in pairs.items():
        if b == leader:
            family[b, a] = difference(records[b], records[a], metric)
        else:
            family[a, b] = lead
    corrected = with_holm({pair: each for pair, each in family.items() if each})
    leads = {model: corrected.get((leader, model)) for model in order}
    return Standings(metric, {m: scores[m] for m in (leader, *order)}, leads, absent)
