"""Why the model is recommended, what would do as well, what it costs, and how to use it."""

from statistics import fmean

from fedtab.report.numbers import byte_size, three_digits
from fedtab.report.page.answer.case import Case
from fedtab.report.page.answer.sentences import amount, by_itself, names
from fedtab.report.page.words import KINDS, kind_words
from fedtab.report.phrases import and_list, counted, first_few
from fedtab.report.results.baselines import finished_by_seed
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.scores import summarise, summarise_by, traffic
from fedtab.report.statistics.intervals import difference
from fedtab.report.statistics.paired import LEVEL, Difference
from fedtab.report.statistics.recommendation import DIVERGED, PRIVATE
from fedtab.report.statistics.standings import standings
from fedtab.runs.record import LEARNED_NOTHING, Record

# With few seeds, even a large loss is within the noise. "As good" also needs a small one:
NEAR_POINTS, NEAR_SHARE_OF_ERROR = 0.01, 0.02
CHEAPER = 2  # times fewer bytes


def reason(case: Case) -> list[str]:
    selection, choice, record = case.selection, case.choice, case.choice.record
    kind = kind_words(record.model_type, record.data.task) if record.model_type in KINDS else ""
    sentences = [f"{case.label} is {kind}." if kind else ""]
    if weights := record.details.get("blend"):
        labels = {model: style.label for model, style in selection.styles.items()}
        parts = [f"{labels.get(name, name)} {weight:.0%}" for name, weight in weights.items()]
        sentences.append(f"The stored model mixes {and_list(parts)}.")
    if choice.rivals:
        sentences.append(
            f"It did best of {len(choice.rivals) + 1} federated models on validation rows. Test "
            "scores played no part in the choice."
        )
    else:
        sentences.append("It was the only candidate.")
    passed_over = [(m, why) for m, why in choice.passed_over.items() if why != DIVERGED]
    if passed_over:
        reasons = [f"{names(selection, [model])} {why}" for model, why in passed_over]
        sentences.append(f"Not considered: {first_few(reasons, 4)}.")
    result = standings(selection, case.division)
    if result.leader and choice.model in result.beaten and (lead := result.leads[choice.model]):
        sentences.append(
            f"With hindsight, {names(selection, [result.leader])} is clearly better on the test "
            f"rows, by {amount(lead, case.metric)}."
        )
    return sentences


def alternative(case: Case) -> list[str]:
    """The simplest, and then the cheapest, of the rivals that are as good within the noise."""
    own_complexity, own_bytes = _effort(case, case.choice.model)
    for model in sorted(case.choice.rivals, key=lambda model: _effort(case, model)):
        complexity, sent = _effort(case, model)
        is_simpler = complexity < own_complexity
        is_cheaper = complexity <= own_complexity and 0 < CHEAPER * sent <= own_bytes < float("inf")
        runs, records = case.runs[model], finished_by_seed(case.runs, model)
        if not (is_simpler or is_cheaper) or any(run.learned_nothing for run in runs):
            continue
        lead = difference(case.choice.records, records, case.metric)
        if lead and _is_as_good(case, lead):
            merits = ["is simpler"] * is_simpler
            merits += [f"sends only {byte_size(sent)}"] if is_cheaper else []
            side = "behind" if lead.mean > 0 else "ahead"
            gap = f"is {side} by {amount(lead, case.metric)}" if lead.mean else "scores the same"
            is_better = lead.mean < 0 and by_itself(lead).is_clear
            merits.append("does even better" if is_better else "is as good within the noise")
            name = names(case.selection, [model])
            return [f"{name} {and_list(merits)}. {case.scored_on.capitalize()}, it {gap}."]
    return []


def _effort(case: Case, model: str) -> tuple[float, float]:
    runs = case.runs[model]
    kind = next(KINDS.get(run.record.model_type) for run in runs if run.record)
    sent = summarise_by(runs, traffic).mean
    return kind.complexity if kind else float("inf"), float("inf") if sent is None else sent


def _is_as_good(case: Case, lead: Difference) -> bool:
    if lead.p_value is None or case.overall is None:
        return False
    is_error = MEASURES[case.metric].is_error
    near = NEAR_SHARE_OF_ERROR * case.overall.mean if is_error else NEAR_POINTS
    return lead.mean <= 0 or (lead.p_value >= LEVEL and lead.mean <= near)


def cost(case: Case) -> list[str]:
    runs, record = case.runs[case.choice.model], case.choice.record
    seconds, rounds = (summarise(runs, name).mean for name in ("train_seconds", "rounds"))
    sent = summarise_by(runs, traffic).mean
    delays = "with" if case.choice.run.is_at_sites else "without"
    steps = f" in {counted(round(rounds), 'round')}" if rounds else ""
    computed = " (computed, not counted)" * bool(record.details.get("bytes_computed"))
    searches = [r.details.get("tuning", {}).get("seconds") for r in case.choice.records.values()]
    timed = [each for each in searches if each]
    return [
        "Its training time was not recorded."
        if seconds is None
        else f"Training takes {three_digits(seconds)} s, {delays} network delays.",
        "Its traffic was not recorded."
        if sent is None
        else f"It sends {byte_size(sent)}{computed}{steps}.",
        f"Tuning it took another {three_digits(fmean(timed))} s." if timed else "",
    ]


def trials(record: Record) -> int:
    return int(record.details.get("tuning", {}).get("budget", 0))


def search(case: Case) -> tuple[bool, str]:
    """Whether a search chose any of the model's settings, and a sentence that says so."""
    if members := case.choice.record.details.get("blend"):  # which has no search of its own
        runs = [finished_by_seed(case.runs, m).values() for m in members if m in case.runs]
        tuned = sum(any(map(trials, own)) for own in runs)
        if len(runs) < len(members):
            return bool(tuned), ""
        return bool(
            tuned
        ), f"Of its {len(members)} members, {tuned or 'none'} had a search for settings."
    if budget := min(map(trials, case.choice.records.values())):
        return True, f"Its settings were tuned with {counted(budget, 'trial')} on validation rows."
    return False, "Its settings were not tuned."


def tuning(case: Case) -> list[str]:
    """Of the runs behind the figures at the top."""
    is_tuned, sentence = search(case)
    solos = [r for m in case.models("alone") for r in finished_by_seed(case.runs, m).values()]
    are_tuned = [bool(trials(record)) for record in solos if case.alone]
    if is_tuned and not all(are_tuned):
        return [sentence, "Some models trained alone were not tuned, which may flatter the gain."]
    if sentence and not is_tuned and any(are_tuned):
        return [sentence, "Some models trained alone were tuned, which may understate the gain."]
    return [sentence]


def privacy(case: Case) -> list[str]:
    """Only where the study has a private model."""
    spent = [r.details["privacy"] for r in case.choice.records.values() if "privacy" in r.details]
    if spent:
        epsilon, delta = (max(each[name] for each in spent) for name in ("epsilon", "delta"))
        has_leak = any(each.get("bounds_from_rows") for each in spent)
        return [
            f"Each run of {case.label} has differential privacy, with ε = {epsilon:.3g} and δ = "
            f"{delta:.3g}. That does not cover this report.",
            "Nor does it cover some bounds, which were read from the training rows." * has_leak,
        ]
    is_offered = PRIVATE in case.choice.passed_over.values()
    return [f"{case.label} has no differential privacy."] * is_offered


def advice(case: Case) -> str:
    """What goes before the command."""
    run, is_personal = case.choice.run, case.choice.model in case.selection.personal
    care = f"Take care: this run learned nothing, as {LEARNED_NOTHING}. " * run.learned_nothing
    if run.is_at_sites and case.is_vertical:
        how = "each party adds “--new-rows FILE” to its “fedtab join”"
        return f"{care}To score new rows, {how}. Then run this beside results/:"
    if run.is_at_sites and is_personal:
        how = "it runs this in the folder that holds its policy.yaml"
        return f"{care}Each site has its own model. To score new rows, {how}:"
    sites = "It has a model for each site, so the new file must give each row's site. "
    return (
        f"{care}{sites * is_personal}To score new rows, run this in the folder that holds results/:"
    )
