"""The answer for one data set: the best model, its cost, tuning and privacy, and the run to use."""

from collections.abc import Iterable
from dataclasses import dataclass

from fedtab.report.numbers import byte_size, three_digits
from fedtab.report.page.answer.baselines import (
    against_alone,
    against_pooling,
    for_whom,
    match,
    worth,
)
from fedtab.report.page.answer.best import best_model, verdict
from fedtab.report.page.answer.sentences import names
from fedtab.report.phrases import clients_phrase, counted, first_few, nothing_note
from fedtab.report.results.files import data_warnings
from fedtab.report.results.scores import summarise, summarise_by, traffic
from fedtab.report.results.selection import Division, Selection
from fedtab.report.statistics.recommendation import PRIVATE, Recommendation, recommend
from fedtab.report.statistics.standings import standings
from fedtab.runs.record import LEARNED_NOTHING


@dataclass(frozen=True)
class Card:
    """topics: a paragraph by its heading; further lines are the items of a list.
    advice: why `command` names its run, or none.
    """

    dataset: str
    setting: str
    verdict: str
    topics: dict[str, str]
    warnings: list[str]
    advice: str
    command: str


def card(selection: Selection, dataset: str) -> Card:
    division = selection.main_division(dataset)
    result = standings(selection, division)
    alone = match(selection, division, result, "alone")
    pooled = match(selection, division, result, "pooled")
    choice = recommend(selection, division)
    named = filter(None, [result.leader, choice.run.key.model if choice else None])
    runs = [run for own in selection.divisions[division].values() for run in own]
    topics = {
        "Best model": best_model(selection, division, result),
        "Learned nothing": [nothing_note(selection, runs)],
        "Training alone": against_alone(selection, division, alone),
        "For whom": for_whom(selection, division, alone),
        "Pooling": against_pooling(selection, division, pooled),
        "Cost": cost(selection, division, named),
        "Privacy": privacy(selection, division),
        "Tuning": tuning(selection, division),
    }
    is_undecided = result.leads and not result.has_winner
    first = f"; in the lead: {names(selection, result.firsts)}" if is_undecided else ""
    is_hollow = any(run.learned_nothing and run.key.model in result.firsts for run in runs)
    caveat = " A run of the leading model learned nothing." * is_hollow
    return Card(
        dataset=dataset,
        setting=_setting(selection, division) + first,
        verdict=f"{worth(alone)} {verdict(selection, division, result)}{caveat}".strip(),
        topics={t: text for t, each in topics.items() if (text := " ".join(filter(None, each)))},
        warnings=data_warnings(selection, dataset),
        advice=advice(selection, result.firsts, choice),
        command=choice.command if choice else "",
    )


def _setting(selection: Selection, division: Division) -> str:
    setting = f"{division.partition}, {clients_phrase(division.clients)}"
    divisions = sum(each.dataset == division.dataset for each in selection.divisions)
    return f"{setting}: 1 of {divisions:,} combinations" if divisions > 1 else setting


def advice(selection: Selection, leaders: list[str], choice: Recommendation | None) -> str:
    if choice is None:
        return "No run is recommended, because no finished federated run has a validation loss."
    model = choice.run.key.model
    why = "has the lowest validation loss" if choice.had_rivals else "is the only candidate"
    sentences = [f"{names(selection, [model])} {why}. Test rows were not used to choose it."]
    if choice.run.learned_nothing:
        sentences.append(f"Take care: this run learned nothing, as {LEARNED_NOTHING}.")
    if leaders and model not in leaders:
        sentences.append("It differs from the leader above, which was picked by test scores.")
    if reasons := [f"{names(selection, [m])} {why}" for m, why in choice.passed_over.items()]:
        sentences.append(f"Not considered: {first_few(reasons, 4)}.")
    if PRIVATE in choice.passed_over.values() and choice.is_validated:
        sentences.append("The chosen model has no differential privacy.")
    if choice.run.is_at_sites and choice.run.key.partition == "vertical":
        how = "each party adds “--new-rows FILE” to its “fedtab join”"
        return " ".join([*sentences, f"To score new rows, {how}. Then run this beside results/:"])
    if choice.run.is_at_sites and model in selection.personal:
        how = "it runs this in the folder that holds its policy.yaml"
        return " ".join([*sentences, f"Each site has its own model. To score new rows, {how}:"])
    if model in selection.personal:
        sentences.append(
            "It has a model for each client, so the new file must give each row's site."
        )
    return " ".join([*sentences, "To score new rows, run this in the folder that holds results/:"])


def cost(selection: Selection, division: Division, models: Iterable[str]) -> list[str]:
    sentences, verb = [], "do not include"
    for model in dict.fromkeys(models):
        runs = selection.divisions[division][model]
        verb = "include" if any(run.is_at_sites for run in runs) else verb
        seconds, rounds = (summarise(runs, name).mean or 0 for name in ("train_seconds", "rounds"))
        sent = byte_size(summarise_by(runs, traffic).mean or 0)
        is_computed = any(run.record and run.record.details.get("bytes_computed") for run in runs)
        sentences.append(
            f"{names(selection, [model])} trains in {three_digits(seconds)} s and sends "
            f"{sent}{' (computed, not counted)' * is_computed} in "
            f"{counted(round(rounds), 'round')}."
        )
    return [*sentences, f"Times {verb} network delays."] if sentences else []


def tuning(selection: Selection, division: Division) -> list[str]:
    budgets: dict[int, list[str]] = {}
    for model, runs in selection.divisions[division].items():
        if records := [run.record for run in runs if run.record and run.status == "ok"]:
            trials = min(record.details.get("tuning", {}).get("budget", 0) for record in records)
            budgets.setdefault(trials, []).append(model)
    if list(budgets) == [0]:
        return ["The models are untuned. Tuning could change their order."]
    sentences = [
        f"{names(selection, models) if len(budgets) > 1 else 'Every model'} was tuned with "
        f"{counted(trials, 'trial')} on validation rows."
        for trials, models in budgets.items()
        if trials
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
