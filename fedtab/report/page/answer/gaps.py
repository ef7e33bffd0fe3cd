"""The runs that have no score, and what their absence does to the answer."""

from collections import Counter
from collections.abc import Sequence

from fedtab.report.page.answer.case import Case
from fedtab.report.page.answer.sentences import names
from fedtab.report.page.words import parties
from fedtab.report.phrases import counted
from fedtab.report.results.selection import STATUS_WORDS, Run, Selection


def tally(runs: Sequence[Run]) -> str:
    """For example "3 of 45 runs have no score: 2 failed, 1 diverged", or nothing."""
    counts = Counter(run.status for run in runs if run.status != "ok")
    if not counts:
        return ""
    kinds = ", ".join(f"{counts[s]:,} {word}" for s, word in STATUS_WORDS.items() if counts[s])
    verb = "has" if counts.total() == 1 else "have"
    return f"{counts.total():,} of {counted(len(runs), 'run')} {verb} no score: {kinds}"


def effects(selection: Selection, dataset: str, case: Case | None) -> list[str]:
    """Nothing if all the data set's runs finished."""
    if not (counts := tally([run for run in selection.runs if run.key.dataset == dataset])):
        return []
    if case is None:
        return [f"{counts}."]
    sentences = []
    if (wanted := selection.planned_division(dataset)) != case.division:
        sentences.append(
            f"No run finished with {parties(selection, wanted)}, so this answer is about another "
            "division of the data."
        )
    sentences += _on_choice(case)
    if _incomplete(case, "alone") and case.alone:
        sentences.append(
            "Some runs of training alone are among them, so the sites might do better alone than "
            "shown, and gain less."
        )
    elif _incomplete(case, "alone"):
        sentences.append("That leaves no comparison with training alone.")
    if _incomplete(case, "pooled"):
        sentences.append("The comparison with pooling is incomplete.")
    return [f"{counts}.", *(sentences or ["None of them bears on this answer."])]


def _on_choice(case: Case) -> list[str]:
    selection, choice, sentences = case.selection, case.choice, []
    planned = len(case.runs[choice.model])
    shown = len(case.alone.seeds if case.alone else choice.records)
    if shown < planned:
        sentences.append(f"The figures rest on {shown} of {counted(planned, 'repeat')}.")
    if any(run.status == "diverged" for run in case.runs[choice.model]):
        sentences.append(f"{case.label} itself is unstable, and its figures leave that out.")
    others = [model for model in _incomplete(case, "federated") if model != choice.model]
    absent = [m for m in others if all(run.status != "ok" for run in case.runs[m])]
    unstable = [
        model
        for model in others
        if model in choice.passed_over and any(r.status == "diverged" for r in case.runs[model])
    ]
    groups = {
        "{} could not be considered, and might be better.": absent,
        "{} diverged at least once, and so could not be recommended.": unstable,
        "The comparison with {} rests on fewer repeats.": [m for m in others if m in choice.rivals],
    }
    return sentences + [
        form.format(names(selection, each)) for form, each in groups.items() if each
    ]


def _incomplete(case: Case, training: str) -> list[str]:
    return [m for m in case.models(training) if any(run.status != "ok" for run in case.runs[m])]
