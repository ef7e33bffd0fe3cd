"""The answer for one data set: one model, chosen on validation rows, and all that it does."""

from dataclasses import dataclass, field
from typing import NamedTuple

from fedtab.report.page.answer import choice, quality
from fedtab.report.page.answer.baselines import against_alone, against_pooling, for_whom, worth
from fedtab.report.page.answer.case import Case, case_of
from fedtab.report.page.answer.gaps import effects
from fedtab.report.page.answer.sentences import (
    as_shown,
    estimate_text,
    number,
    paragraphs,
    score_text,
    span,
)
from fedtab.report.page.words import SCORES, parties
from fedtab.report.phrases import counted, one_line
from fedtab.report.results.files import data_warnings, model_schema
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.recommendation import predict_command


class Number(NamedTuple):
    heading: str
    value: str
    remark: str = ""


@dataclass(frozen=True)
class Card:
    """gaps: the runs without a score, and what that does to the answer.
    basis: what `numbers` measure, and on which rows.
    topics: a paragraph by its heading; further lines are the items of a list.
    advice: goes before `command`, or says why there is none.
    """

    dataset: str
    setting: str
    verdict: str
    gaps: str
    warnings: list[str]
    advice: str
    case: Case | None = None
    question: str = ""
    numbers: list[Number] = field(default_factory=list)
    basis: str = ""
    topics: dict[str, str] = field(default_factory=dict)
    command: str = ""

    @property
    def summary(self) -> list[str]:
        """The same answer, as lines for a terminal."""
        numbers = (f"{h}: {value}{f' ({why})' * bool(why)}" for h, value, why in self.numbers)
        details = [self.gaps, *numbers, self.command or self.advice]
        return [one_line(f"{self.dataset}: {self.verdict}"), *(f"  {d}" for d in details if d)]


def card(selection: Selection, dataset: str) -> Card:
    case = case_of(selection, dataset)
    setting, warnings = _setting(selection, dataset), data_warnings(selection, dataset)
    gaps = " ".join(effects(selection, dataset, case))
    if case is None:
        why = _why_none(selection, dataset)
        return Card(dataset, setting, "No model can be recommended.", gaps, warnings, why)
    topics = {
        "The model": [*choice.reason(case), *choice.tuning(case)],
        "As good": choice.alternative(case),
        "Training alone": against_alone(case),
        "For whom": for_whom(case),
        "Pooling": against_pooling(case),
        "What it flags": quality.flags(case),
        "Probabilities": quality.calibration(case),
        "Subgroups": quality.subgroups(case),
        "Cost": choice.cost(case),
        "Privacy": choice.privacy(case),
    }
    return Card(
        *(dataset, setting, _verdict(case), gaps, warnings, choice.advice(case), case),
        question=case.design.question,
        numbers=_numbers(case),
        basis=" ".join(filter(None, _basis(case))),
        topics=paragraphs(topics),
        command=predict_command(selection, case.choice.run),
    )


def _verdict(case: Case) -> str:
    if hollow := sum(run.learned_nothing for run in case.runs[case.choice.model]):
        repeats = counted(len(case.choice.records), "repeat")
        return (
            f"Take care: the chosen model, {case.label}, learned nothing in {hollow} of {repeats}."
        )
    return f"The federated model to choose is {case.label}. {worth(case)}".strip()


def _why_none(selection: Selection, dataset: str) -> str:
    runs = selection.divisions[selection.main_division(dataset)]
    federated = [run for model in filter(selection.is_federated, runs) for run in runs[model]]
    if not federated:
        return "This part of the study has only baselines, and no federated model."
    if all(run.status != "ok" for run in federated):
        return "No federated model has a finished run."
    return (
        "No federated model has a validation loss to choose it by, and test rows must not choose."
    )


def _setting(selection: Selection, dataset: str) -> str:
    setting = parties(selection, selection.main_division(dataset))
    divisions = sum(each.dataset == dataset for each in selection.divisions)
    return setting + f"; one of {divisions:,} divisions of the data that were tried" * (
        divisions > 1
    )


def _numbers(case: Case) -> list[Number]:
    if found := case.alone:
        measure, metric = MEASURES[found.metric], found.metric
        own, other, gain = as_shown(found.score, found.baseline_score, metric)
        ends = found.gain.interval
        return [
            Number(f"{measure.heading} with {case.label}", score_text(own, metric)),
            Number(f"{measure.heading} when training alone", score_text(other, metric)),
            Number(
                "Fall in the error" if measure.is_error else "Gain, in points",
                number(gain, metric, "+"),
                f"95% interval {span(ends, metric)}" if ends else "no interval",
            ),
        ]
    if not (overall := case.overall):
        return []
    metric, ends = case.metric, overall.interval
    numbers = [
        Number(
            f"{MEASURES[metric].heading} with {case.label}",
            score_text(overall.mean, metric),
            f"95% interval {span(ends, metric)}" if ends else "no interval",
        )
    ]
    if overall.new_site:
        expected = span(overall.new_site, metric)
        numbers.append(Number("To expect at one new site", expected, "for 95% of such sites"))
    return numbers


def _basis(case: Case) -> list[str]:
    if not (case.alone or case.overall):
        return [f"The test rows give no {MEASURES[case.metric].name}."]
    metric = case.alone.metric if case.alone else case.metric
    seeds = len(case.alone.seeds if case.alone else case.choice.records)
    repeats = f", over {counted(seeds, 'repeat')}" if seeds > 1 else ", in a single repeat"
    sentences = [SCORES[metric]]
    if case.alone and not case.is_vertical:
        sentences.append(
            f"Each site is scored on its own test rows{repeats}, and larger sites count more."
        )
    elif case.overall and case.overall.sites:
        sites = counted(case.overall.sites, "held-out site")
        sentences.append(f"This is the mean over {sites}. Most tables average over repeats.")
    else:
        sentences.append(f"It is measured on all test rows together{repeats}.")
    if case.alone and (overall := case.overall):
        shown = score_text(case.alone.score, metric)
        if metric != case.metric or score_text(overall.mean, metric) != shown:
            sentences.append(
                f"On all test rows together, as in most tables, its "
                f"{MEASURES[case.metric].name} is {estimate_text(overall, case.metric)}."
            )
    ends = case.alone.gain.interval if case.alone else case.overall and case.overall.interval
    if not ends:
        sentences.append(f"An interval needs {case.design.needs}.")
    if weight := model_schema(case.selection, case.choice.run).get("weight"):
        sentences.append(f"All scores are weighted by {quality.quoted(weight)}.")
    return sentences
