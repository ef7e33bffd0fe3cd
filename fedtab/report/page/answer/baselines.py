"""The recommended model against training alone, site by site, and against pooling."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fedtab.registry import BASELINES
from fedtab.report.page.answer.case import Case
from fedtab.report.page.answer.sentences import (
    as_shown,
    by_itself,
    chance,
    change,
    names,
    score_text,
)
from fedtab.report.phrases import and_list, counted, one_line, shorten
from fedtab.report.results.measures import MEASURES
from fedtab.report.statistics.gains import (
    Contrast,
    SiteGain,
    against_best_alone,
    against_solo,
    score_before,
    site_gains,
)
from fedtab.report.statistics.intervals import difference, score
from fedtab.report.statistics.paired import Difference
from fedtab.runs.record import Record

MOST_NAMED_SITES = 5

Scored = Sequence[tuple[SiteGain, Difference]]


class AgainstPooling(NamedTuple):
    metric: str
    score: float
    baseline_score: float
    gain: Difference


def worth(case: Case) -> str:
    """The outcome against training alone, in one sentence."""
    if case.alone is None:
        return ""
    gain = case.alone.gain
    if not as_shown(case.alone.score, case.alone.baseline_score, case.alone.metric)[2]:
        return "It scores the same as training alone."
    if gain.is_clear and gain.mean < 0:
        return "But training alone beats it."
    if gain.is_clear:
        stronger = _stronger_solo(case)
        if stronger and not (stronger.gain.is_clear and stronger.gain.mean > 0):
            return "It beats training alone, but that depends on which models the sites pick."
        return "It beats training alone."
    doubt = "but that is untested" if gain.p_value is None else "but not clearly"
    return f"It is {'ahead of' if gain.mean > 0 else 'behind'} training alone, {doubt}."


def against_alone(case: Case) -> list[str]:
    if case.alone is None:
        return [_lacking(case, "alone")]
    solos = [m for m in case.models("alone") if any(run.status == "ok" for run in case.runs[m])]
    who = "The party with the labels uses" if case.is_vertical else "Each site uses"
    own = "columns" if case.is_vertical else "rows"
    if len(solos) > 1:
        sentences = [f"{who} the best of {len(solos)} models trained on its own {own} only."]
    else:
        sentences = [
            f"{who} a model trained on its own {own} only. Just one kind has a score, and another "
            "might do better."
        ]
    if found := _stronger_solo(case):
        _, other, gain = as_shown(found.score, found.baseline_score, found.metric)
        sentences.append(
            f"With hindsight, {names(case.selection, found.baselines)} throughout would have "
            f"scored {score_text(other, found.metric)}. Against that, {case.label} "
            f"{change(found.gain, found.metric, gain)}."
        )
    if case.alone.gain.mean < 0 and not case.is_vertical:
        sentences.append("This does not show how a site's own model does at other sites.")
    return [*sentences, _better_federated(case) if case.alone.gain.mean <= 0 else ""]


def _stronger_solo(case: Case) -> Contrast | None:
    """One SOLO model for all sites, if it does better on the same rows than the sites' picks."""
    assert case.alone

    def cells(found: Contrast) -> set[tuple[int, int]]:
        return {(pair.own.seed, pair.client) for pair in found.pairs}

    def gain(found: Contrast) -> float:
        return as_shown(found.score, found.baseline_score, found.metric)[2]

    own = case.selection, case.division, case.choice.model
    singles = filter(None, (against_solo(*own, solo) for solo in case.models("alone")))
    best = min(
        (each for each in singles if cells(each) == cells(case.alone)), key=gain, default=None
    )
    return best if best and gain(best) < gain(case.alone) else None


def _better_federated(case: Case) -> str:
    others = [model for model in case.models("federated") if model != case.choice.model]
    found = {
        m: each for m in others if (each := against_best_alone(case.selection, case.division, m))
    }
    best = max(found, key=lambda model: found[model].gain.mean, default=None)
    if best is None or found[best].gain.mean <= 0:
        return ""
    return (
        f"With hindsight, {names(case.selection, [best])} does better than training alone: it "
        f"{change(found[best].gain, found[best].metric)}."
    )


def pooling(case: Case) -> AgainstPooling | None:
    """On the rows of the comparison with training alone, if there is one."""
    if case.pooled is None:
        return None
    own, other = case.choice.records, case.pooled.records
    if case.alone and (found := case.alone.against(other)):
        return AgainstPooling(found.metric, found.score, found.baseline_score, found.gain)
    if not (gain := difference(own, other, case.metric)):
        return None
    return AgainstPooling(case.metric, *_paired_means(case, own, other, gain), by_itself(gain))


def _paired_means(
    case: Case, own: Mapping[int, Record], other: Mapping[int, Record], gain: Difference
) -> tuple[float, float]:
    shared = {seed: record for seed, record in own.items() if seed in other}
    found = score(shared, case.metric)
    assert found
    return found.mean, score_before(found.mean, gain, case.metric)


def against_pooling(case: Case) -> list[str]:
    if (found := pooling(case)) is None:
        return [_lacking(case, "pooled")]
    own, other, gain = as_shown(found.score, found.baseline_score, found.metric)
    assert case.pooled
    pooled = names(case.selection, [case.pooled.model])
    start = f"With all data in one place, {pooled} scores {score_text(other, found.metric)}"
    if not gain:
        return [f"{start}, the same as {case.label}."]
    certainty = (
        "That is a clear difference." if found.gain.is_clear else "Chance could explain that."
    )
    return [
        f"{start}. With {score_text(own, found.metric)} on the same rows, {case.label} "
        f"{change(found.gain, found.metric, gain)}.",
        certainty if found.gain.p_value is not None else "",
    ]


def _lacking(case: Case, training: str) -> str:
    if training == "alone" and case.design.name == "new-site":
        return "Does not apply, because a new site has no model of its own."
    if models := case.models(training):
        finished = {m for m in models for run in case.runs[m] if run.status == "ok"}
        if training == "pooled" and len(finished) > 1 and not case.pooled:
            return "Not known, because these models have no validation loss to choose one by."
        return f"Not known, because no repeat has a score for both this and {case.label}."
    if training == "pooled" and case.choice.run.is_at_sites:
        return "Not known, because real sites do not pool their rows."
    algorithm = next(name for name, role in BASELINES.items() if role.training == training)
    return f"Not known: add a model with “algorithm: {algorithm}” to find out."


def for_whom(case: Case) -> list[str]:
    """A summary and a line for each site. With many sites, the lines are left to the table."""
    sites = site_gains(case.selection, case.division, case.alone) if case.alone else []
    scored = sorted(((site, site.gain) for site in sites if site.gain), key=lambda s: -s[1].mean)
    if not (case.alone and scored):
        return []
    metric = case.alone.metric
    better, worse = (sum(side * gain.mean > 0 for _, gain in scored) for side in (1, -1))
    counts = [f"{better:,} scored better with {case.label} than alone", f"{worse:,} worse"]
    counts += [f"{same:,} the same"] if (same := len(scored) - better - worse) else []
    sentences = [f"Of {counted(len(sites), 'site')}, {and_list(counts)}.", *_clear_sites(scored)]
    if unscored := [site for site in sites if not site.gain]:
        sentences.append(f"There is no {MEASURES[metric].name} to compare at {_names(unscored)}.")
    for site, gain in scored if len(scored) <= MOST_NAMED_SITES else ():
        size = as_shown(site.score or 0, site.solo_score or 0, metric)[2]
        rows = counted(round(site.train_rows), "training row")
        sentences.append(f"\n{_names([site])}, with {rows}, {change(gain, metric, size)}.")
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
