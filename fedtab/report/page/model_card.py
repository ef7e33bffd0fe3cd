"""The model card: what a reviewer or a later user needs to know of the recommended model."""

import json
from dataclasses import dataclass
from typing import Any, TypedDict

from fedtab.report.numbers import ScoreFormat
from fedtab.report.page.answer import choice, quality
from fedtab.report.page.answer.baselines import pooling
from fedtab.report.page.answer.case import Case
from fedtab.report.page.answer.quality import quoted
from fedtab.report.page.answer.sentences import (
    as_shown,
    change,
    estimate_text,
    paragraphs,
    score_text,
)
from fedtab.report.page.words import KINDS, kind_words, parties
from fedtab.report.phrases import and_list, counted
from fedtab.report.results.baselines import finished_by_seed
from fedtab.report.results.files import client_names, data_manifest, model_schema
from fedtab.report.results.measures import MEASURES
from fedtab.report.statistics.intervals import score
from fedtab.runs.record import Record
from fedtab.settings.frameworks import FRAMEWORKS

MOST_NAMES = 60
FEW_CASES = 100  # of the rarest class among the test rows
CALIBRATION = {
    "brier": ("Brier score", 4),
    "calibration_slope": ("Calibration slope", 2),
    "calibration_intercept": ("Calibration intercept", 2),
}
UNTESTED = {
    "random": "It was tested on rows like its training rows, and not on later rows or new sites.",
    "time": "It was tested on later rows of the same sites, and not at new sites.",
    "new-site": "It was tested at sites that took no part in training, and not on later rows.",
}
HELD_OUT = {
    "random": "drawn at random",
    "time": "the latest rows",
    "new-site": "all rows of sites that took no part in training",
}


class About(TypedDict, total=False):
    """What the study says of a data set, and no record holds."""

    credit: str
    licence: str
    drop: list[str]
    rows: int | None  # the size of a sample


@dataclass(frozen=True)
class ModelCard:
    """Each mapping has a text by its heading."""

    data: dict[str, str]
    scores_heading: str
    scores: dict[str, str]
    scores_note: str
    settings: dict[str, str]
    privacy: list[str]
    limits: list[str]
    methods: str


def model_card(case: Case, about: About) -> ModelCard:
    record = case.choice.record
    scores = {
        measure.heading: estimate_text(found, metric)
        for metric, measure in MEASURES.items()
        if metric in record.scores and (found := score(case.choice.records, metric))
    }
    for metric, (heading, decimals) in CALIBRATION.items():
        if found := score(case.choice.records, metric):
            form = ScoreFormat(heading, decimals=decimals)
            ends = " to ".join(map(form, found.interval or ()))
            scores[heading] = form(found.mean) + f" (95% interval {ends})" * bool(ends)
    settings = {"type": record.model_type, **record.settings, "seed": record.seed}
    for member, _ in _members(case):
        settings[f"member {member.model}"] = {"type": member.model_type, **member.settings}
    return ModelCard(
        data=_data(case, about),
        scores_heading=f"Scores {case.scored_on}",
        scores=scores,
        scores_note="Accuracy and F1 are those of the most likely class, whatever the threshold."
        * bool(case.decision and case.decision.is_applied),
        settings={name: _value_text(value) for name, value in settings.items()},
        privacy=list(filter(None, _privacy(case))),
        limits=list(filter(None, _limits(case))),
        methods=" ".join(filter(None, _methods(case))),
    )


def _members(case: Case) -> list[tuple[Record, float]]:
    """A blend's, with their weights. Empty unless the report has them all."""
    weights, seed = case.choice.record.details.get("blend", {}), case.choice.record.seed
    found = [finished_by_seed(case.runs, name).get(seed) for name in weights if name in case.runs]
    members = [(record, weights[record.model]) for record in found if record]
    return members if len(members) == len(weights) else []


def _kind(record: Record) -> str:
    is_known = record.model_type in KINDS
    return kind_words(record.model_type, record.data.task) if is_known else "a model"


def _value_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _data(case: Case, about: About) -> dict[str, str]:
    selection, data = case.selection, case.choice.record.data
    schema = model_schema(selection, case.choice.run)
    columns = [quoted(column["name"]) for column in schema.get("columns", ())]
    sites = list(map(quoted, client_names(selection, case.division)))
    held_out = list(map(quoted, data.held_out))
    totals = map(sum, zip(*data.client_counts, strict=True))
    counts = [f"{quoted(name)} {rows:,}" for name, rows in zip(data.groups, totals, strict=False)]
    target = quoted(schema["target"]) if schema else "The target"
    outcome = f"has {data.classes:,} classes" if data.classes else "is a number"
    return paragraphs(
        {
            "Source": [
                about.get("credit", ""),
                f"Licence: {licence}." if (licence := about.get("licence")) else "",
            ],
            "Outcome": [
                f"{target} {outcome}.",
                f"Training rows: {and_list(counts, 12)}." if data.classes and counts else "",
            ],
            "Predictors": [_listed(counted(data.features, "column"), columns)],
            "Sites": [_listed(parties(selection, case.division), sites)],
            "Rows": [
                f"This run has {data.train_rows:,} training, {data.valid_rows:,} validation and "
                f"{data.test_rows:,} test rows. The test rows are {HELD_OUT[case.design.name]}.",
                f"Held out: {and_list(held_out, MOST_NAMES)}." if held_out else "",
            ],
            "Weights": [f"From {quoted(schema['weight'])}." if schema.get("weight") else ""],
            "Exclusions": _exclusions(case, about),
            "Checksum": [f"SHA-256 {data.checksum}"],
        }
    )


def _listed(what: str, names: list[str]) -> str:
    return f"{what}: {and_list(names, MOST_NAMES)}." if names else f"{what}."


def _exclusions(case: Case, about: About) -> list[str]:
    origin = data_manifest(case.selection, case.division.dataset).get("origin", {})
    no_target = origin.get("rows_without_target", 0)
    rows = {
        "without an outcome": no_target,
        "with gaps": origin.get("incomplete_rows_dropped", no_target) - no_target,
        "that not every party has": origin.get("unmatched_rows", 0),
        "that the partition gave to no site": case.choice.record.data.dropped_rows,
    }
    found = [f"{counted(count, 'row')} {why}" for why, count in rows.items() if count > 0]
    if dropped := [quoted(name) for name in about.get("drop", ())]:
        found.append(f"{counted(len(dropped), 'column')} ({and_list(dropped, MOST_NAMES)})")
    if "rows_without_target" not in origin:
        rest = "The rows that were left out while reading the data are not recorded here."
    else:
        rest = "No row was left out for a missing outcome or other gaps." * (not any(rows.values()))
    if sample := about.get("rows"):
        rest += f" The study uses a random sample of at most {sample:,} rows."
    return [f"Left out: {'; '.join(found)}." if found else "", _left_out_by_split(case), rest]


def _left_out_by_split(case: Case) -> str:
    if case.design.name == "random":
        return ""
    return str(case.choice.record.details.get("partition_note", ""))


def _is_masked(case: Case) -> bool:
    return bool(case.choice.record.settings.get("secure_aggregation"))


def _privacy(case: Case) -> list[str]:
    if not case.choice.run.is_at_sites:
        setting = (
            "The rows were gathered on one machine, so the study itself gave them no protection."
        )
    elif _is_masked(case):
        setting = (
            "The rows stayed at their sites, and the sums of training were masked. The coordinator "
            "also saw each site's numbers of rows and, if its policy allows that, its own scores."
        )
    else:
        setting = "The rows stayed at their sites. The coordinator saw each site's own messages."
    return [
        setting,
        *(choice.privacy(case) or [f"{case.label} has no differential privacy."]),
        "The model's files hold category names, site names and values such as means or bin edges, "
        "which come from the rows.",
    ]


def _limits(case: Case) -> list[str]:
    record, seeds = case.choice.record, len(case.choice.records)
    rarest = (
        min(case.decision.test.rows.sum(axis=1)) if case.decision and case.decision.test else None
    )
    is_real = case.division.clients == "sites" or case.choice.run.is_at_sites
    return [
        UNTESTED[case.design.name],
        "The sites were simulated by dividing the table." * (not is_real),
        f"The scores are means over {seeds} runs, of which this model is one." * (seeds > 1),
        "It was chosen on the validation rows of all runs, some of which are test rows in other "
        "runs. That may flatter its scores slightly."
        * (seeds > 1 and bool(case.choice.rivals) and case.design.name != "time"),
        f"Its test rows have only {counted(rarest, 'case')} of the rarer class."
        if rarest is not None and rarest < FEW_CASES
        else "",
        "No subgroups were examined." * (not quality.subgroups(case)),
        "Each site has a model of its own, so there is none for a new site."
        * (record.scope == "personal"),
        *[f"Not the published method: {record.details.get('variant')}"]
        * ("variant" in record.details),
        *record.details.get("warnings", ()),
        "It shows associations and not causes. Whether acting on it helps was not studied.",
    ]


def _methods(case: Case) -> list[str]:
    record, data, seeds = case.choice.record, case.choice.record.data, len(case.choice.records)
    schema = model_schema(case.selection, case.choice.run)
    mixed = [f"{_kind(member)} ({weight:.0%})" for member, weight in _members(case)]
    version = f" {record.versions['fedtab']}" if "fedtab" in record.versions else ""
    total = data.train_rows + data.valid_rows + data.test_rows
    where = (
        "without moving rows between them"
        if case.choice.run.is_at_sites
        else "in a simulation on one machine"
    )
    algorithm = record.settings.get("algorithm")
    target = quoted(schema["target"]) if schema else "the outcome"
    return [
        f"We used fedtab{version} to predict {target} "
        f"from {counted(data.features, 'predictor')} in {counted(total, 'row')}.",
        f"Training was federated over {_trainers(case)}, {where}"
        f"{', with secure aggregation' * _is_masked(case)}.",
        f"The training ran on the framework {FRAMEWORKS[name].label}."
        if (name := record.details.get("framework"))
        else "",
        f"The data was split into {data.train_rows:,} training, {data.valid_rows:,} validation and "
        f"{data.test_rows:,} test rows ({HELD_OUT[case.design.name]}).",
        _left_out_by_split(case),
        f"The analysis was repeated with {seeds} seeds; the counts are those of the first."
        * (seeds > 1),
        f"Rows were weighted by {quoted(schema['weight'])}." if schema.get("weight") else "",
        f"The model was {_kind(record)}{f' (algorithm: {algorithm})' * bool(algorithm)}"
        + f", chosen among {len(case.choice.rivals) + 1} candidates by validation loss"
        * bool(case.choice.rivals)
        + ".",
        f"It mixed {and_list(mixed, MOST_NAMES)}, with weights fitted on validation rows."
        if mixed
        else "",
        choice.search(case)[1],
        "Its probabilities were recalibrated on validation rows."
        * ("recalibration" in record.details),
        f"The threshold was {d.threshold:.3g}, {d.wording}."
        if (d := case.decision) and d.is_applied
        else "",
        *_results(case),
        case.design.method if case.overall and case.overall.interval else "",
    ]


def _trainers(case: Case) -> str:
    """A site may be held out, or have only later rows."""
    counts, everyone = case.choice.record.data.client_counts, parties(case.selection, case.division)
    active = sum(map(any, counts))
    return everyone if case.is_vertical or active == len(counts) else f"{active:,} of {everyone}"


def _results(case: Case) -> list[str]:
    sentences = []
    if case.overall:
        name = MEASURES[case.metric].name
        sentences.append(f"The test {name} was {estimate_text(case.overall, case.metric)}.")
    if (decision := case.decision) and decision.is_applied and (test := decision.test):
        sentences += [
            f"At the threshold, the stored model had a sensitivity of {test.sensitivity:.1%} and a "
            f"specificity of {test.specificity:.1%} on its test rows."
        ] * bool(test.rows.any(axis=1).all())
    who = "the party with the labels" if case.is_vertical else "each site"
    compared = {
        f"{who} training alone, with its best model by validation loss": case.alone,
        "training on the pooled data": pooling(case),
    }
    if case.alone and not case.is_vertical:
        sentences.append("Baselines were compared within sites, weighted by their test rows.")
    for what, found in compared.items():
        if found:
            own, other, gain = as_shown(found.score, found.baseline_score, found.metric)
            outcome = change(found.gain, found.metric, gain) if gain else "scores the same"
            sentences.append(
                f"Against {what}, the model {outcome}: "
                f"{score_text(own, found.metric)} against {score_text(other, found.metric)}."
            )
    return sentences
