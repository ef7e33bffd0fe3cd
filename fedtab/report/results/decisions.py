"""A run's threshold and what it does on the test rows, from the run's own files."""

from dataclasses import dataclass, field
from functools import cached_property

from fedtab.report.results.selection import Run, Selection
from fedtab.runs.decision import choose_threshold
from fedtab.runs.folder import CALIBRATION, SUBGROUPS, VALIDATION
from fedtab.runs.record import Record
from fedtab.runs.summaries.distribution import Confusion, Distribution, read_distribution
from fedtab.runs.summaries.subgroups import Subgroup, read_subgroups
from fedtab.settings.decisions import ThresholdRule

FEW_CASES = 30  # with fewer, a share of 90% is uncertain by more than 10 points


@dataclass(frozen=True)
class RunDecision:
    """rule: what the study asks for, if anything.
    chosen: the probability that it gave. None leaves the most likely class.
    note: whole sentences for the reader.
    """

    selection: Selection = field(repr=False)
    run: Run = field(repr=False)
    negative: str
    positive: str
    rule: ThresholdRule | None
    chosen: float | None = None
    note: str = ""

    @property
    def is_applied(self) -> bool:
        return self.chosen is not None

    @property
    def threshold(self) -> float:
        return 0.5 if self.chosen is None else self.chosen

    @property
    def wording(self) -> str:
        if not self.is_applied:
            return ""
        if isinstance(self.rule, dict):
            ((name, share),) = self.rule.items()
            return f"for a {name} of {100 * share:g}% on the validation rows"
        if self.rule == "balanced":
            return "for the best sum of sensitivity and specificity on the validation rows"
        return "as the study sets it"

    @cached_property
    def test(self) -> Confusion | None:
        found = distribution_of(self.selection, self.run)
        return found.confusion(self.chosen) if found else None


def decision_of(selection: Selection, run: Run) -> RunDecision | None:
    """None unless the run has scores and two classes."""
    record = run.record
    if not record or not record.scores or record.data.classes != 2:
        return None
    negative, positive = record.data.groups
    if (asked := selection.thresholds.get(record.dataset)) is None:
        return RunDecision(selection, run, negative, positive, None)
    chosen, notes = _follow(asked["rule"], selection, run, record)
    counts = [sum(kind) for kind in zip(*record.data.client_counts, strict=True)]
    if not asked["names_positive"] and counts and counts[1] > counts[0]:
        notes.append(
            f"The positive class is '{positive}', which is the commoner one. To flag '{negative}' "
            "instead, name it as the data set's `positive`."
        )
    return RunDecision(selection, run, negative, positive, asked["rule"], chosen, " ".join(notes))


def _follow(
    rule: ThresholdRule, selection: Selection, run: Run, record: Record
) -> tuple[float | None, list[str]]:
    if isinstance(rule, float):
        return rule, []
    valid, folder = None, selection.root / run.key.folder
    if (folder / VALIDATION).is_file():
        valid = read_distribution(record.checked_file(folder, VALIDATION))
    if valid is None or not valid.rows.any(axis=1).all():
        return None, [
            f"No threshold could be chosen, because {_obstacle(record, valid)}. The model gives "
            "the most likely class. A probability as `threshold` always works."
        ]
    chosen, notes = choose_threshold(rule, valid), []
    reached, rows = valid.confusion(chosen), valid.rows.sum(axis=1).tolist()
    asked = rule if isinstance(rule, dict) else {}
    if reached.specificity < asked.get("specificity", 0) - 1e-9:
        notes.append(f"No threshold has a specificity above {reached.specificity:.1%}.")
    elif not reached.rows[:, 0].any() or not reached.rows[:, 1].any():
        which = "every" if reached.rows[:, 1].any() else "no"
        notes.append(f"This threshold flags {which} validation row.")
    label = 1 if "sensitivity" in asked else 0 if asked else rows.index(min(rows))
    if rows[label] < FEW_CASES:
        notes.append(
            f"The threshold rests on only {rows[label]} validation row{'s' * (rows[label] > 1)} of "
            f"the class '{record.data.groups[label]}', so it may behave differently on new rows."
        )
    return chosen, notes


def _obstacle(record: Record, valid: Distribution | None) -> str:
    if "privacy" in record.details:
        return "the privacy budget doesn't cover the validation rows"
    if valid is None:
        return "the run has no validation scores"
    return "the validation rows don't have both classes"


def distribution_of(selection: Selection, run: Run) -> Distribution | None:
    """Of a classification's test rows: exact in a simulation, and otherwise in bins."""
    record, folder = run.record, selection.root / run.key.folder
    if not record or not record.data.classes:
        return None
    if (folder / CALIBRATION).is_file():
        return read_distribution(record.checked_file(folder, CALIBRATION))
    from fedtab.report.results.predictions import read_predictions  # here: PyArrow loads slowly

    found = read_predictions(folder, record)
    return Distribution.of_rows(*found) if found else None


def subgroups_of(selection: Selection, run: Run) -> list[Subgroup]:
    if not run.record or SUBGROUPS not in run.record.files:
        return []
    return read_subgroups(run.record.checked_file(selection.root / run.key.folder, SUBGROUPS))
