"""What federating gains over training alone, at which sites, and what it loses against pooling.

The best baseline is compared with the best federated model of the same type, so that the difference
comes from federating and not from the type of model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fedtab.registry import BASELINES
from fedtab.report.page.answer.sentences import certainty, chance, change, names
from fedtab.report.phrases import and_list, counted, one_line, shorten
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.scores import client_metric
from fedtab.report.results.selection import Division, Selection
from fedtab.report.statistics.gains import AgainstSolo, SiteGain
from fedtab.report.statistics.paired import Difference, advantage, scores_by_seed, with_holm
from fedtab.report.statistics.standings import Standings

MOST_NAMED_SITES = 5

BaselineKind = Literal["alone", "pooled"]  # the `training` of a baseline's role
Scored = Sequence[tuple[SiteGain, Difference]]


@dataclass(frozen=True)
class Match:
    """gains: each federated model's advantage over `baseline`. Only that of `model` is judged."""

    model: str
    baseline: str
    metric: str
    gains: dict[str, Difference]

    @property
    def gain(self) -> Difference:
        return self.gains[self.model]


def match(
    selection: Selection, division: Division, result: Standings, kind: BaselineKind
) -> Match | None:
    """Pick the best baseline of this kind and its federated counterpart, if they share a seed."""
    runs = selection.divisions[division]
    finished = [model for model in runs if any(run.status == "ok" for run in runs[model])]
    baselines = [model for model in finished if selection.roles[model].training == kind]
    # SOLO is scored on each client's own rows, so personal models can be compared with it too.
    personal = filter(selection.is_personalised, finished)
    federated = [*result.scores, *(personal if kind == "alone" else ())]

    def gain(model: str, baseline: str) -> Difference | None:
        if kind == "alone":
            return AgainstSolo(selection, division, model, baseline).overall()
        own, other = (scores_by_seed(runs[name], result.metric) for name in (model, baseline))
        return advantage(own, other, result.metric, selection.data[division.dataset])

    gains = {(m, b): found for m in federated for b in baselines if (found := gain(m, b))}
    if not gains:
        return None
    first, _ = next(iter(gains))
    baseline = min((b for m, b in gains if m == first), key=lambda b: gains[first, b].mean)
    types = {record.model: record.model_type for record in selection.records}
    family = [(m, b) for m, b in gains if types[m] == types[b]]
    model = next((m for m, b in family if b == baseline), first)
    # The scores picked both sides, so every pair of one type could have been the one tested.
    gains |= with_holm({pair: gains[pair] for pair in (*family, (model, baseline))})
    metric = client_metric(selection, division) if kind == "alone" else result.metric
    return Match(model, baseline, metric, {m: g for (m, b), g in gains.items() if b == baseline})


def worth(found: Match | None) -> str:
    """The outcome against training alone, in one sentence."""
    if found is None or found.gain.seeds < 2:
        return ""
    if found.gain.mean > 0:
        if found.gain.is_clear:
            return "Federating beats training alone."
        return "Federating is ahead of training alone, but not clearly."
    if found.gain.is_clear and all(gain.mean < 0 for gain in found.gains.values()):
        return "Training alone is ahead."
    return "No clear gain from federating."


def against_alone(selection: Selection, division: Division, found: Match | None) -> list[str]:
    if found is None:
        return [_lacking(selection, division, "alone")]
    if division.partition == "vertical":
        return _compared(selection, found, "training on only the label holder's columns")
    sentences = _compared(selection, found, "each client training alone")
    sentences.append("Each client is scored on its own test rows.")
    if found.gain.mean < 0:
        sentences.append("This does not show how a client's own model does on other clients' rows.")
    return sentences


def against_pooling(selection: Selection, division: Division, found: Match | None) -> list[str]:
    if found is None:
        return [_lacking(selection, division, "pooled")]
    return _compared(selection, found, "pooling the data")


def _compared(selection: Selection, found: Match, what: str) -> list[str]:
    model, baseline = (names(selection, [name]) for name in (found.model, found.baseline))
    if not found.gain.mean:
        sentences = [f"{model} scores the same as {what} ({baseline})."]
    else:
        outcome = change(found.gain, found.metric)
        sentences = [f"Against {what} ({baseline}), {model} {outcome}.", certainty(found.gain)]
    best = max(found.gains, key=lambda name: found.gains[name].mean)
    # A model of another type may make up for a loss.
    if found.gain.mean <= 0 and found.gains[best].mean > found.gain.mean:
        sentences.append(
            f"The model that does best here, {names(selection, [best])}, "
            f"{change(found.gains[best], found.metric)}."
        )
    return sentences


def _lacking(selection: Selection, division: Division, kind: BaselineKind) -> str:
    if any(selection.roles[model].training == kind for model in selection.divisions[division]):
        return "Not known: no seed has a score for both this baseline and a federated model."
    runs = (run for own in selection.divisions[division].values() for run in own)
    if kind != "alone" and any(run.is_at_sites for run in runs):
        return "Not known, because real sites do not pool their rows."
    algorithm = next(name for name, role in BASELINES.items() if role.training == kind)
    return f"Not known: add a model with “algorithm: {algorithm}” to find out."


def for_whom(selection: Selection, division: Division, found: Match | None) -> list[str]:
    """A summary and a line for each site. With many sites, only the best and worst get a line."""
    sites = AgainstSolo(selection, division, found.model, found.baseline).sites() if found else []
    scored = sorted(((site, site.gain) for site in sites if site.gain), key=lambda s: -s[1].mean)
    if not (found and scored):
        return []
    better, worse = (sum(side * gain.mean > 0 for _, gain in scored) for side in (1, -1))
    sentences = [
        f"Of {counted(len(sites), 'site')}, {better:,} scored better with "
        f"{names(selection, [found.model])} than alone, and {worse:,} worse.",
        *_clear_sites(scored),
    ]
    if unscored := [site for site in sites if not site.gain]:
        sentences.append(
            f"There is no {MEASURES[found.metric].name} to compare at {_names(unscored)}."
        )
    if len(scored) > MOST_NAMED_SITES:
        sentences.append("The sites with the highest and the lowest gain:")
        scored = [scored[0], scored[-1]]
    for site, gain in scored:
        rows = counted(round(site.train_rows), "training row")
        sentences.append(f"\n{_names([site])}, with {rows}, {change(gain, found.metric)}.")
    return sentences


def _clear_sites(scored: Scored) -> list[str]:
    if all(gain.p_holm is None for _, gain in scored):
        return []
    found = [
        f"The {word} is clear for {_names(sites)}."
        for word, side in (("gain", 1), ("loss", -1))
        if (sites := [site for site, gain in scored if gain.is_clear and side * gain.mean > 0])
    ]
    return found or [f"{chance(gain for _, gain in scored)} each site's difference."]


def _names(sites: Sequence[SiteGain]) -> str:
    return and_list([f"“{shorten(one_line(s.site), 60)}”" for s in sites], MOST_NAMED_SITES)
