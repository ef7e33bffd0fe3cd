"""Server code: a stored model's scores on the validation and the test rows.

A simulation looks at the predictions, and stores those of the test rows. Elsewhere the server sees
only sums, and each client's own scores.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from fedtab import metrics
from fedtab.federation.clients import Clients
from fedtab.federation.learner import Details, Federation, Model, PersonalModels, joined_details
from fedtab.runs.decision import Recalibration, amend_description, store_recalibration
from fedtab.runs.folder import CALIBRATION, SUBGROUPS, VALIDATION
from fedtab.runs.predictions import write_predictions
from fedtab.runs.record import Record
from fedtab.runs.server.jackknife import score_parts
from fedtab.runs.summaries.distribution import Confusion, Distribution, write_distribution
from fedtab.runs.summaries.drift import summarise
from fedtab.runs.summaries.subgroups import GAP, Subgroup, are_shown, write_subgroups
from fedtab.settings.learners import JOINT_SERVER

# Some of the staged rows, as `Scorer.members` reads it. Empty for all of them.
Where = dict[str, list[int]]

_UNSCORED = "Personal scores leave out the test rows that belong to no client with a model."
_NOT_FINITE = "the predictions are not finite"
_WEIGHT_UNITS = 2.0**52  # in all rows together, so that weights add up exactly, as integers


def add_scores(
    record: Record,
    federation: Federation,
    model: Model | PersonalModels,
    folder: Path,
    recalibrate: bool = False,
) -> Record:
    """Also write the files that hold more than scores, and amend the model's description."""
    clients, predictor = federation.clients, Predictor(federation, model)
    # A private run's budget pays for no look at the training or validation rows.
    if "privacy" not in record.details:
        _store_training_columns(federation, folder)
        record = _add_validation(record, StagedRows(predictor, "valid"), folder, recalibrate)
    elif recalibrate:
        record = _not_recalibrated(record, "its privacy budget doesn't cover the validation rows")
    test = StagedRows(predictor, "test")
    if test.unscored:
        record = _noted(record, {"warnings": [_UNSCORED], "unscored_rows": test.unscored})
    if not test.count:
        return replace(record, status="skipped", reason="no client with a model has test rows")
    found = test.measure({}) if test.are_finite else None
    if not found or not np.isfinite(list(found.scores.values())).all():
        return replace(record, status="diverged", reason=_NOT_FINITE)
    if found.counts is not None and np.count_nonzero(found.counts[1]) == 1:
        record = _noted(record, {"predicts_one_class": True})
    if clients.is_simulated:
        write_predictions(folder, federation.schema, *clients.peek("staged_predictions", {}))
    elif federation.schema.task == "classification":
        write_distribution(folder / CALIBRATION, test.distribution({}))
    if groups := list(_subgroups(test)):
        write_subgroups(folder / SUBGROUPS, groups)
        record = _noted(record, {"warnings": list(_mention_left_out(groups, test.count))})
    own = clients.gather("own_scores")
    record = replace(record, scores=found.scores, shares=found.shares, client_scores=own)
    parts = score_parts(record, federation, groups, lambda where: test.measure(where).scores)
    return replace(record, parts=parts)


class Predictor:
    """Has the clients predict rows of their own with a model: see `fedtab.runs.client.serving`.

    labelled: the clients that end with the predictions, or None for all.
    is_joint: no client has whole rows, so the parties predict together.
    """

    def __init__(self, federation: Federation, model: Model | PersonalModels) -> None:
        self.federation, self._model, clients = federation, model, federation.clients
        self.labelled = [0] if federation.holdings else None
        self.is_joint = any(clients.gather("predicts_jointly", to=[0]))
        if isinstance(model, PersonalModels):
            own = {client: [m.arrays() if m else None] for client, m in enumerate(model.models)}
            clients.gather("serve_own_model", to=own)
        elif not self.is_joint:
            clients.tell("serve_model", model.arrays(), to=self.labelled)

    def predict_staged_rows(self) -> None:
        if self.is_joint:
            import_module(JOINT_SERVER).predict_jointly(self.federation, self._model)


@dataclass(frozen=True)
class Measured:
    """counts: the `class_counts`, for a classification."""

    scores: dict[str, float]
    counts: np.ndarray | None = None

    @property
    def shares(self) -> dict[str, float]:
        if self.counts is None or self.counts.shape[1] > 2:
            return {}
        _, chosen, hits = self.counts.tolist()
        cells = np.array([[hits[0], chosen[1] - hits[1]], [chosen[0] - hits[0], hits[1]]])
        return Confusion(cells, cells, cells).scores()


class StagedRows:
    """One part of the split, which the clients predict now and keep until the next is staged.

    count, unscored: the rows with a model, and those without.
    """

    def __init__(self, predictor: Predictor, part: str) -> None:
        self.federation, self.to = predictor.federation, predictor.labelled
        self._clients, self._schema = self.federation.clients, self.federation.schema
        self._clients.tell("stage_rows", part)
        predictor.predict_staged_rows()
        self.count, self.unscored, not_finite = self.sum("count_predicted").tolist()
        self.are_finite = not not_finite
        self._last: tuple[Where, Distribution] | None = None

    def sum(self, operation: str, *arguments: object) -> np.ndarray:
        return self._clients.sum(operation, *arguments, to=self.to)

    def measure(self, where: Where) -> Measured:
        """The scores of these rows, of which there must be some."""
        with np.errstate(all="ignore"):
            if not self._clients.is_simulated:
                return self._from_sums(where)
            rows, predicted = self._clients.peek("staged_predictions", where)
            given = rows.target, predicted, rows.weight
            counts = metrics.class_counts(*given) if self._schema.classes else None
            return Measured(metrics.score(*given), counts)

    def distribution(self, where: Where) -> Distribution:
        """A histogram of the `forecasts`."""
        if self._last is None or self._last[0] != where:
            self._last = where, self._histogram(where, None)
        return self._last[1]

    def recalibrate(self, recalibration: Recalibration) -> None:
        """From now on, also for later parts."""
        self._clients.tell("recalibrate", recalibration.intercept, recalibration.slope, to=self.to)
        self._last = None

    def _from_sums(self, where: Where) -> Measured:
        errors = self.sum("sum_staged_errors", where)
        if self._schema.task == "regression":
            variance = target_variance(self._clients, "sum_staged_targets", self.to, where)
            return Measured(metrics.regression_scores(errors, variance))
        counts, is_binary = self.sum("count_staged_classes", where), len(self._schema.classes) == 2
        histograms = (
            self.distribution(where) if is_binary else self._histogram(where, label)
            for label in metrics.ranked_classes(counts)
        )
        areas = (metrics.histogram_areas(histogram.weight) for histogram in histograms)
        scores = metrics.classification_scores(counts, errors, areas)
        if is_binary:
            found = self.distribution(where)
            scores |= metrics.calibration_scores(found.probability, found.weight)
        return Measured(scores, counts)

    def _histogram(self, where: Where, label: int | None) -> Distribution:
        if not self._schema.weight:
            return Distribution.of_histograms(self.sum("count_scores", where, label, [])[0])
        units = self.sum("sum_staged_weights", where) / _WEIGHT_UNITS
        rows, *weighted = self.sum("count_scores", where, label, units.tolist())
        # The lightest rows keep a weight, so that every occupied bin has one.
        scaled = (np.maximum(w, rows > 0) * unit for w, unit in zip(weighted, units, strict=True))
        return Distribution.of_histograms(rows, *scaled)


def target_variance(
    clients: Clients, operation: str, to: Sequence[int] | None, *arguments: object
) -> float:
    """From an operation that sums `moments`. It is exactly 0 if all values are equal."""
    rows, total, _ = clients.sum(operation, 0.0, *arguments, to=to).tolist()
    if not rows:
        return 0.0
    _, rest, squares = clients.sum(operation, total / rows, *arguments, to=to).tolist()
    # The mean is rounded, so equal values all lie at the same tiny distance from it.
    variance = squares / rows - (rest / rows) ** 2
    return 0.0 if variance <= 1e-9 * squares / rows < np.inf else variance


def _add_validation(record: Record, valid: StagedRows, folder: Path, recalibrate: bool) -> Record:
    if not valid.count or not valid.are_finite:
        return _not_recalibrated(record, "it has no validation scores") if recalibrate else record
    if len(valid.federation.schema.classes) == 2:
        if recalibrate:
            record = _recalibrate(record, valid, folder)
        write_distribution(folder / VALIDATION, valid.distribution({}))
    elif recalibrate:
        record = _not_recalibrated(record, "that needs a target with two classes")
    scores = valid.measure({}).scores
    if not np.isfinite(list(scores.values())).all():
        return record
    own = valid.federation.clients.gather("own_valid_scores")
    return replace(
        record, valid_scores={"valid_rows": valid.count, **scores}, client_valid_scores=own
    )


def _recalibrate(record: Record, valid: StagedRows, folder: Path) -> Record:
    found = valid.distribution({})
    line = metrics.calibration_line(found.probability, found.weight)
    if line is None:
        return _not_recalibrated(record, "the two classes don't overlap on the validation rows")
    if line[1] <= 0:
        return _not_recalibrated(record, "it ranks the validation rows no better than chance")
    recalibration = Recalibration(*line)
    valid.recalibrate(recalibration)
    store_recalibration(folder, recalibration)
    return _noted(record, {"recalibration": asdict(recalibration)})


def _not_recalibrated(record: Record, reason: str) -> Record:
    return _noted(record, {"warnings": [f"The model is not recalibrated, because {reason}."]})


def _noted(record: Record, details: Details) -> Record:
    said: Details = {key: value for key, value in details.items() if value}  # type: ignore[assignment]
    return replace(record, details=joined_details(record.details, said))


def _store_training_columns(federation: Federation, folder: Path) -> None:
    clients, schema = federation.clients, federation.schema
    if federation.holdings and not clients.is_simulated:
        return  # a party's sums would be its own, and it keeps even its thresholds to itself
    counts = clients.sum("count_training_values")
    if counts[0]:
        sums = clients.sum("sum_training_values")
        amend_description(folder, training_columns=summarise(counts, sums, schema))


def _subgroups(test: StagedRows) -> Iterator[Subgroup]:
    schema = test.federation.schema
    for index, column in enumerate(schema.subgroups):
        counts = test.sum("count_subgroup", index)
        is_shown = are_shown(counts, test.federation.fewest_rows)
        is_withheld = counts.sum() < test.count
        for code, name in (*enumerate(column.levels), (-1, GAP)):
            group, where = Subgroup(column.name, name, (index, code)), {"subgroup": [index, code]}
            if is_shown[code]:
                found = test.distribution(where) if len(schema.classes) == 2 else None
                scores = test.measure(where).scores
                yield replace(group, rows=int(counts[code]), scores=scores, distribution=found)
            elif counts[code] or (is_withheld and code >= 0):
                yield group


def _mention_left_out(groups: Sequence[Subgroup], rows: int) -> Iterator[str]:
    for column in dict.fromkeys(group.column for group in groups):
        if left_out := rows - sum(group.rows or 0 for group in groups if group.column == column):
            yield (
                f"The scores by '{column}' leave out {left_out:,} of {rows:,} test rows, to hide "
                "groups that are smaller than the sites' `fewest_rows`."
            )
