"""A regression's odds ratios or coefficients, with 95% intervals. The CSV file has all terms."""

import math
from collections.abc import Iterator

from scipy import stats

from fedtab.federation.learner import Coefficient
from fedtab.report.csv_file import Value
from fedtab.report.phrases import shorten
from fedtab.report.results.selection import Run, Selection
from fedtab.report.tables.table import Cell, Table
from fedtab.runs.coefficients import read_coefficients
from fedtab.runs.folder import COEFFICIENTS
from fedtab.runs.record import Record

MOST_TERMS, LONGEST_NAME = 40, 60
LARGEST_LOG = 700.0  # beyond it, `exp` overflows
CSV_COLUMNS = (
    *("dataset", "partition", "clients", "model", "seed", "label", "class", "against", "term"),
    *("from", "to", "estimate", "std_error", "low", "high"),
    *("odds_ratio", "odds_ratio_low", "odds_ratio_high"),
)


def build(selection: Selection, title: str) -> Table:
    (dataset,) = selection.datasets
    is_odds = selection.tasks.get(dataset) != "regression"
    rows, groups, csv_rows, notes = [], [], [], []
    for run, record in _shown_runs(selection, dataset):
        label = selection.labels[run.key.model]
        path = record.checked_file(selection.root / run.key.folder, COEFFICIENTS)
        terms = read_coefficients(path)
        values = [_values(term, record) for term in terms]
        csv_rows += [{**run.key._asdict(), "label": label, **own} for own in values]
        # The intercept is the first term of each class. It is no ratio of odds.
        places = [i for i, term in enumerate(terms) if not is_odds or term.term != terms[0].term]
        shown = sorted(sorted(places, key=lambda i: -_clarity(terms[i]))[:MOST_TERMS])
        for place in shown:
            rows.append([Cell(label), _name(terms[place]), *_numbers(values[place], is_odds)])
            groups.append((run.key.model, terms[place].classes))
        notes.append(_about(label, run, record, terms, len(places)))
    if is_odds:
        meaning = "An odds ratio multiplies the odds"
        two = next((r.data.groups for r in selection.records if len(r.data.groups) == 2), None)
        meaning += f" of '{two[1]}'" if two else " of the first class named against the second"
    else:
        meaning = "A coefficient is the change in the target"
    general = (
        f"{meaning} for one more unit of a column, or for a category against the one named, with "
        "all other columns held fixed. It shows an association, and need not be a cause. The "
        "intervals take rows to be independent, and are not corrected for the number of terms."
    )
    header = ("Model", "Term", "Odds ratio" if is_odds else "Coefficient", "95% interval")
    notes = [general, *notes] if notes else ["No run of a regression has finished."]
    return Table(
        title, header, "lprr", rows, notes, CSV_COLUMNS, csv_rows, naming_columns=2, groups=groups
    )


def _shown_runs(selection: Selection, dataset: str) -> Iterator[tuple[Run, Record]]:
    """One for each model. Seeds share most of their rows, so a mean would have no interval."""
    main, seen = selection.main_division(dataset), set()
    for run in sorted(selection.runs, key=lambda run: run.division != main):
        is_fit = run.status == "ok" and run.key.model not in seen
        if is_fit and run.record and COEFFICIENTS in run.record.files:
            seen.add(run.key.model)
            yield run, run.record


def _values(term: Coefficient, record: Record) -> dict[str, Value]:
    values: dict[str, Value] = {"term": term.term, "std_error": term.std_error}
    values |= zip(("class", "against"), term.classes or (), strict=False)
    values |= zip(("from", "to"), term.span or (), strict=False)
    if term.estimate is None:
        return values
    found = {"estimate": term.estimate}
    if term.std_error is not None:
        quantile = stats.norm.ppf(0.975)
        if record.data.task == "regression" and record.settings["l2"] == 0:
            rows = record.details.get("counted_rows", record.data.train_rows)
            spare = rows - record.details["parameters"]
            quantile = stats.t.ppf(0.975, max(spare, 1))
        margin = float(quantile) * term.std_error
        found |= {"low": term.estimate - margin, "high": term.estimate + margin}
    if record.data.task == "classification":
        ratios = (math.exp(min(value, LARGEST_LOG)) for value in found.values())
        values |= zip(CSV_COLUMNS[-3:], ratios, strict=False)
    return {**values, **found}


def _clarity(term: Coefficient) -> float:
    """How many standard errors it lies from zero. Without one, its size has to do."""
    return abs(term.estimate or 0) / (term.std_error or 1)


def _name(term: Coefficient) -> Cell:
    name = shorten(term.term, LONGEST_NAME)
    if term.classes:
        name = "{} ({} against {})".format(name, *(shorten(c, LONGEST_NAME) for c in term.classes))
    return Cell(name, mark="from {} to {}".format(*map(_digits, term.span)) if term.span else "")


def _numbers(values: dict[str, Value], is_odds: bool) -> list[Cell]:
    names = CSV_COLUMNS[-3:] if is_odds else ("estimate", "low", "high")
    found = [value for name in names if isinstance(value := values.get(name), float)]
    if not found:
        return [Cell(mark="no estimate"), Cell()]
    # A ratio for one small unit lies so near to 1 that three digits would hide it.
    distance = max(abs(value - 1) for value in found) if is_odds else 1
    digits = min(max(3, 2 - math.floor(math.log10(distance or 1))), 10)
    estimate, *ends = (_digits(value, digits) for value in found)
    return [Cell(estimate), Cell(" to ".join(ends))]


def _digits(value: float, digits: int = 4) -> str:
    is_long = 10 ** (digits - 1) <= abs(value) < 1e9
    return (f"{value:.0f}" if is_long else f"{value:#.{digits}g}").replace("-", "−")


def _about(label: str, run: Run, record: Record, terms: list[Coefficient], count: int) -> str:
    sentences = [
        f"{label}: fitted on the {record.data.train_rows:,} training rows of seed {run.key.seed}."
    ]
    if (counted := record.details.get("counted_rows", 0)) > record.data.train_rows:
        sentences.append(
            "Their weights are whole numbers, and are taken for counts, so the intervals are "
            f"those of {counted:,} rows. If they are sampling weights, the intervals are too "
            "narrow: divide the weights by a number that leaves fractions."
        )
    if record.settings["l2"] != 0:
        sentences.append(
            "Its penalty shrinks the effects and their intervals, and pulls a rare category "
            "towards the average one. For textbook estimates, use a model with “l2: 0” and "
            "“encoding: standard”."
        )
    if any(term.span for term in terms):
        sentences.append("A column's effect may bend, and is averaged over the range shown.")
    if all(term.std_error is None for term in terms) and any(term.estimate for term in terms):
        sentences.append("It has too many terms for intervals.")
    elif count > MOST_TERMS:
        sentences.append("Terms are chosen by their distance from no effect, in standard errors.")
    if count > MOST_TERMS:
        sentences.append(f"The table has {MOST_TERMS} of {count:,} terms, and the CSV file all.")
    if any(term.estimate is None for term in terms):
        sentences += record.details.get("warnings") or ["A constant column has no estimate."]
    return " ".join(sentences)
