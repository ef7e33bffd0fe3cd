"""Which model is best, by how much and how surely."""

from statistics import fmean

from fedtab.report.page.answer.sentences import amount, chance, names, score_text
from fedtab.report.phrases import counted, gaps_phrase, nothing_mark, p_phrase
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.selection import Division, Selection
from fedtab.report.statistics.standings import Standings

FEW_SEEDS = 5  # below it, even a large lead is seldom clear


def verdict(selection: Selection, division: Division, result: Standings) -> str:
    """The outcome among the models, in one sentence."""
    if result.leader is None:
        return "No federated global model has a score."
    leader = names(selection, [result.leader])
    if not result.leads:
        return f"{leader} is the only federated global model with a score."
    if result.has_winner:
        kind = "global" if _personal(selection, division) else "federated"
        best = f"of the {kind} models that have a score" if result.absent else f"{kind} model"
        return f"{leader} is the best {best}."
    if result.is_tested:
        return "No clear winner among the models."
    return "No winner can be named from one seed."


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
        sentences.append(f"The next best, {names(selection, behind[:1])}, is behind by {margin}.")
    if beaten := result.beaten:
        worst = p_phrase(max(leads[model].p_holm or 0 for model in beaten))
        whom = "every other model" if result.has_winner else names(selection, beaten)
        worst = worst.replace("=", "≤") if len(beaten) > 1 else worst
        sentences.append(f"It clearly beats {whom} ({worst} after Holm's correction).")
    close = [model for model in behind if model not in beaten and leads[model].seeds > 1]
    if close:
        whom = (
            "each of the others" if 1 < len(close) == len(result.leads) else names(selection, close)
        )
        sentences.append(f"{chance(leads[model] for model in close)} its lead over {whom}.")
    groups = {
        "It shares only one seed with {}, which is too few for a test.": [
            model for model in behind if result.is_tested and leads[model].seeds == 1
        ],
        "It is behind {}, but only on the seeds that finished.": ahead,
        "It cannot be compared with {}, because they share no finished seed.": [
            model for model in result.leads if model not in leads
        ],
    }
    sentences += [form.format(names(selection, each)) for form, each in groups.items() if each]
    if leads and not result.has_winner and max(lead.seeds for lead in leads.values()) < FEW_SEEDS:
        sentences.append("Give the study more seeds to learn whether that order holds.")
    return sentences
