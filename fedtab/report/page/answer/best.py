"""How the models of one division compare on the test rows. This recommends none of them."""

from statistics import fmean

from fedtab.report.page.answer.choice import trials
from fedtab.report.page.answer.sentences import amount, chance, names, paragraphs, score_text
from fedtab.report.phrases import counted, gaps_phrase, nothing_mark, nothing_note, p_phrase
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.selection import Division, Selection
from fedtab.report.statistics.standings import Standings, standings

FEW_SEEDS = 5  # below it, even a large lead is seldom clear


def comparison(selection: Selection, dataset: str) -> dict[str, str]:
    """A paragraph by its heading, about the division of the data set's answer."""
    division = selection.main_division(dataset)
    result = standings(selection, division)
    runs = [run for own in selection.divisions[division].values() for run in own]
    return paragraphs(
        {
            "On the test rows": [
                verdict(selection, division, result),
                *best_model(selection, division, result),
            ],
            "Learned nothing": [nothing_note(selection, runs)],
            "Tuning": tuning(selection, division),
            "Privacy": privacy(selection, division),
        }
    )


def verdict(selection: Selection, division: Division, result: Standings) -> str:
    """The outcome among the models, in one sentence."""
    if result.leader is None:
        return "No federated global model has a score."
    leader = names(selection, [result.leader])
    if not result.leads:
        return f"{leader} is the only federated global model with a score."
    if result.has_winner:
        kind = "global" if _personal(selection, division) else "federated"
        return (
            f"{leader} clearly leads the {kind} models{' that have a score' * bool(result.absent)}."
        )
    if result.is_tested:
        return "No clear winner among the models."
    return "No winner can be named without a test."


def best_model(selection: Selection, division: Division, result: Standings) -> list[str]:
    sentences = []
    if result.leader:
        scores, leader = result.scores[result.leader], names(selection, [result.leader])
        name, mean = MEASURES[result.metric].name, score_text(fmean(scores.values()), result.metric)
        has = "leads with" if len(result.firsts) == 1 and result.leads else "has"
        # Where sites differ in their share of positives, each one's own AUC is lower.
        rows = ", on all sites' rows together" * (division.partition == "natural")
        seeds = counted(len(scores), "seed")
        leader += nothing_mark(selection.divisions[division][result.leader])
        sentences.append(f"{leader} {has} a test {name} of {mean} over {seeds}{rows}.")
        sentences += _margins(selection, result)
    if result.absent:
        sentences.append(
            f"Models without a score are not compared: {names(selection, result.absent)}."
        )
    if personal := _personal(selection, division):
        sentences.append(f"Personal models are not ranked: {names(selection, personal)}.")
    runs = [run for runs in selection.divisions[division].values() for run in runs]
    return [*sentences, gaps_phrase(runs)]


def _personal(selection: Selection, division: Division) -> list[str]:
    return list(filter(selection.is_personalised, selection.divisions[division]))


def _margins(selection: Selection, result: Standings) -> list[str]:
    leads = {model: lead for model, lead in result.leads.items() if lead}
    tied = result.firsts[1:]
    ahead = [model for model, lead in leads.items() if lead.mean < 0]
    behind = [model for model in leads if model not in {*tied, *ahead}]
    sentences = [f"It ties with {names(selection, tied)}."] if tied else []
    if behind:
        margin = amount(leads[behind[0]], result.metric)
        if result.scores[behind[0]].keys() != result.scores[result.leader or ""].keys():
            margin += " on the seeds that both finished"
        sentences.append(f"The next best, {names(selection, behind[:1])}, is behind by {margin}.")
    if beaten := result.beaten:
        worst = p_phrase(max(leads[model].p_holm or 0 for model in beaten))
        whom = "every other model" if result.has_winner else names(selection, beaten)
        worst = worst.replace("=", "≤") if len(beaten) > 1 else worst
        sentences.append(f"It clearly beats {whom} ({worst} after Holm's correction).")
    close = [model for model in behind if model not in beaten and leads[model].p_value is not None]
    if close:
        whom = (
            "each of the others" if 1 < len(close) == len(result.leads) else names(selection, close)
        )
        sentences.append(f"{chance(leads[model] for model in close)} its lead over {whom}.")
    groups = {
        "It shares too few seeds with {} for a test.": [
            model for model in behind if result.is_tested and leads[model].p_value is None
        ],
        "It is behind {}, but only on the seeds that finished.": ahead,
        "It cannot be compared with {}, because they share no finished seed.": [
            model for model in result.leads if model not in leads
        ],
    }
    sentences += [form.format(names(selection, each)) for form, each in groups.items() if each]
    is_random = all(data.split == "random" for data in selection.data.values())
    if (
        is_random
        and leads
        and not result.has_winner
        and max(lead.seeds for lead in leads.values()) < FEW_SEEDS
    ):
        sentences.append("Give the study more seeds to learn whether that order holds.")
    return sentences


def tuning(selection: Selection, division: Division) -> list[str]:
    """A run that failed has no record, so nothing is said of its model's search."""
    budgets: dict[int, list[str]] = {}
    unknown = []
    for model, runs in selection.divisions[division].items():
        if any(run.record and "blend" in run.record.details for run in runs):
            continue  # only its members have settings
        if records := [run.record for run in runs if run.record and run.status != "skipped"]:
            budgets.setdefault(min(map(trials, records)), []).append(model)
        else:
            unknown.append(model)
    every = "model that ran" if unknown else "model"
    if list(budgets) == [0]:
        return [f"No {every} was tuned. Tuning could change their order."]
    sentences = [
        f"{names(selection, models) if len(budgets) > 1 else f'Every {every}'} had a search of "
        f"{counted(budget, 'trial')} on validation rows."
        for budget, models in budgets.items()
        if budget
    ]
    if 0 in budgets:
        untuned = names(selection, budgets[0])
        sentences.append(f"The comparison is uneven, because the study left {untuned} untuned.")
    return sentences


def privacy(selection: Selection, division: Division) -> list[str]:
    budgets: dict[tuple[float, float], list[str]] = {}
    public: dict[str, None] = {}
    has_leak = False
    for model, runs in selection.divisions[division].items():
        spent = [each for run in runs if run.record and (each := run.record.details.get("privacy"))]
        if spent:
            most = (max(each["epsilon"] for each in spent), max(each["delta"] for each in spent))
            budgets.setdefault(most, []).append(model)
            public |= dict.fromkeys(fact for each in spent for fact in each.get("public", ()))
            has_leak |= any(each.get("bounds_from_rows") for each in spent)
    if not budgets:
        return []
    rivals = set(filter(selection.competes, selection.divisions[division]))
    is_even = any(rivals <= set(models) for models in budgets.values())
    spending = (
        f"ε = {epsilon:.3g} and δ = {delta:.3g} for {names(selection, models)}"
        for (epsilon, delta), models in budgets.items()
    )
    return [
        f"Each private run spends its own privacy budget: {'; '.join(spending)}.",
        "The models are ranked by score alone, although their privacy differs." * (not is_even),
        f"Treated as public, and so not protected: {'; '.join(public)}." if public else "",
        "Some bounds were read from the training rows, which the budget does not cover." * has_leak,
        "The budget does not cover this report, or choosing among the runs.",
    ]
