"""The answer over all the divisions of a study."""

from collections import Counter

from fedtab.report.page.answer.baselines import pooling
from fedtab.report.page.answer.case import Case
from fedtab.report.page.answer.sentences import names
from fedtab.report.phrases import and_list, counted, nothing_note, p_phrase
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.paired import LEVEL, Difference
from fedtab.report.statistics.ranks import Ranks, mean_ranks
from fedtab.report.statistics.recommendation import recommend
from fedtab.report.statistics.standings import Standings, standings


def overview(selection: Selection) -> dict[str, str]:
    """A paragraph by its heading; nothing for a study of one division."""
    if len(selection.divisions) == 1:
        return {}
    results = {division: standings(selection, division) for division in selection.divisions}
    topics = {"On the test rows": _contests(selection, [r for r in results.values() if r.leads])}
    if groups := mean_ranks(selection):
        topics["Ranks"] = _ranks(selection, max(groups, key=lambda each: len(each.datasets)))
    cases = [Case(selection, d, choice) for d in results if (choice := recommend(selection, d))]
    topics["Training alone"] = _baseline([case.alone.gain for case in cases if case.alone])
    topics["Pooling"] = _baseline([each.gain for case in cases if (each := pooling(case))])
    topics["Learned nothing"] = nothing_note(selection, selection.runs)
    topics["Tuning"] = _tuning(selection)
    return {topic: text for topic, text in topics.items() if text}


def _contests(selection: Selection, results: list[Standings]) -> str:
    if not results:
        return ""
    firsts = Counter(model for result in results for model in result.firsts)
    winners = Counter(result.leader or "" for result in results if result.has_winner)
    sentences = [
        f"The models are compared in {counted(len(results), 'combination')} of data set, partition "
        f"and clients. Counting ties, {_tally(selection, firsts, 'leads')}.",
        f"There is a clear winner in {winners.total():,}: {_tally(selection, winners, 'wins')}."
        if winners
        else "None has a clear winner.",
    ]
    if untested := sum(not result.is_tested for result in results):
        sentences.append(f"In {untested:,}, there are too few seeds for a test.")
    return " ".join(sentences)


def _tally(selection: Selection, counts: Counter[str], verb: str) -> str:
    return and_list([f"{names(selection, [m])} {verb} in {n:,}" for m, n in counts.most_common()])


def _ranks(selection: Selection, group: Ranks) -> str:
    first = min(group.ranks.values())
    firsts = names(selection, (model for model, rank in group.ranks.items() if rank == first))
    test = f"Friedman's test, {p_phrase(group.test.p_value)}"
    if group.test.p_value >= LEVEL:
        outcome = f"Chance could explain the order ({test})."
    elif group.behind:
        behind = names(selection, group.behind)
        outcome = f"The ranks differ ({test}), and the best model is clearly ahead of {behind}."
    else:
        outcome = f"The ranks differ ({test}), but no model is clearly behind the best."
    return (
        f"Over {len(group.datasets)} data sets with {group.title}, the best mean rank among "
        f"{len(group.ranks)} models is {first:.2f}, for {firsts}. {outcome}"
    )


def _baseline(gains: list[Difference]) -> str:
    if not gains:
        return ""
    (better, clearly_better), (worse, clearly_worse) = (
        (len(own), sum(gain.is_clear for gain in own))
        for own in ([gain for gain in gains if side * gain.mean > 0] for side in (1, -1))
    )
    return (
        f"Of {counted(len(gains), 'combination')} with this baseline, the model chosen on "
        f"validation rows scores better in {better:,} (clearly in {clearly_better:,}) and worse in "
        f"{worse:,} (clearly in {clearly_worse:,})."
    )


def _tuning(selection: Selection) -> str:
    finished = (record.details for record in selection.records if record.status == "ok")
    tuned = ["tuning" in details for details in finished if "blend" not in details]
    if all(tuned):
        return ""
    if not any(tuned):
        return "No finished run was tuned, and tuning could change the order of the models."
    runs = counted(len(tuned), "finished run")
    return f"{tuned.count(False):,} of {runs} of single models are untuned."
