"""Server code: Newton's method, and the choice of the penalty.

`l2: auto` maximises the marginal likelihood of the training rows by MacKay's (1992) update, which
needs only the Hessian that is there anyway. A small site's few validation rows would choose badly.
But the update takes rows to be independent, so validation rows may still raise the penalty.
"""

import math
from dataclasses import dataclass

import numpy as np

from fedtab.data.schema import Schema
from fedtab.errors import DivergedError
from fedtab.federation.learner import Arrays, Coefficient, Details, Federation, Learner, Verdict
from fedtab.federation.validation import Validation
from fedtab.glm.agreement import agree
from fedtab.glm.coefficients import Solution, summarise
from fedtab.glm.curvature import HessianProducts, WholeHessian, repeated_inputs, symmetric
from fedtab.glm.model import Design, GlmModel, class_basis, term_scale
from fedtab.randomness import stream
from fedtab.registry import role_of
from fedtab.settings.glm import MOST_PENALISED, MOST_TEXTBOOK, GlmSettings

CONVERGED = 1e-10  # the Newton decrement of the mean loss
SETTLED = 0.1  # the same in units of log-likelihood, which is close enough for `l2: auto`
MOST_HALVINGS, MOST_CHOOSING_ROUNDS = 30, 15
# The update adds one made-up coefficient of this size: for lines and flags, and for pieces.
TYPICAL_SIZES = np.array([0.3, 0.05])
TYPICAL_NOISE = 0.1  # and one made-up squared error, as a share of the target's variance
MOST_FALL = 100  # of a classification's penalty, in a round after the first
RAISE_BY, MOST_RAISES = 4.0, 8
CLEAR_GAIN = 2.0  # in the validation rows' log-likelihood
ABSENT_CLASS = (
    0.1  # a penalty on the intercepts, which leaves a class without rows about half of one
)


@dataclass(frozen=True)
class Point:
    """The mean loss and its derivatives at some parameters, on the scale of `fedtab.glm.client`."""

    parameters: np.ndarray
    loss: float
    gradient: np.ndarray
    curvature: WholeHessian | HessianProducts

    def step(self, penalty: np.ndarray) -> np.ndarray:
        return -self.curvature.solve(penalty, self.slope(penalty))

    def slope(self, penalty: np.ndarray) -> np.ndarray:
        return self.gradient + np.nan_to_num(penalty, posinf=0) * self.parameters

    def objective(self, penalty: np.ndarray) -> float:
        return self.loss + (np.nan_to_num(penalty, posinf=0) * self.parameters**2).sum() / 2


class GlmLearner(Learner):
    """_l2: the penalty of lines and flags, and that of pieces."""

    def __init__(self, federation: Federation, settings: GlmSettings) -> None:
        self._clients, self._schema, self._settings = (
            federation.clients,
            federation.schema,
            settings,
        )
        if settings.secure_aggregation:
            self._clients.mask_sums()
        agreed = self._agreed = agree(federation, settings)
        self._basis = class_basis(len(self._schema.classes))
        self._is_regression = self._schema.task == "regression"
        first = np.zeros((self._basis.shape[1], agreed.design.width))
        self._is_whole = first.size <= (MOST_TEXTBOOK if settings.l2 == 0 else MOST_PENALISED)
        self._probe = stream(federation.seed, "probe").choice([-1.0, 1.0], first.shape)
        self._is_choosing, self._has_converged, self._round = settings.l2 == "auto", False, 0
        if settings.l2 == "auto":
            self._l2 = agreed.row_weight / TYPICAL_SIZES**2
        else:
            pieces = settings.l2 if settings.l2_pieces is None else settings.l2_pieces
            self._l2 = np.array([settings.l2, pieces], np.float64)
        if not self._is_regression:
            logs = np.log(np.maximum(agreed.class_weights / agreed.row_weight, 0.5))
            first[:, 0] = (logs - logs[0]) @ self._basis
        self._point = self._evaluate(first, None)
        self._kept, self._repeated = first, dict[int, list[int]]()
        if settings.l2 == 0 and isinstance(hessian := self._point.curvature, WholeHessian):
            # All rows have the same prediction so far, so this is the inputs' Gram matrix.
            width = agreed.design.width
            self._repeated = repeated_inputs(hessian.matrix[:width, :width])

    def train_round(self, number: int) -> Validation | None:
        self._round, point = number, self._point
        step = self._choose_penalty() if self._is_choosing else point.step(self._penalty(self._l2))
        if not np.isfinite(step).all():
            raise DivergedError("the Newton step is not finite")
        penalty = self._penalty(self._l2)
        decrement = -np.vdot(step, point.slope(penalty))
        for _ in range(MOST_HALVINGS):
            self._point = self._evaluate(point.parameters + step, point)
            if self._point.objective(penalty) <= point.objective(penalty) + CONVERGED / 100:
                break
            step = step / 2
        validation, rows = self._validate(self._point.parameters)
        enough = CONVERGED
        if self._settings.l2 == "auto":
            noise = 2 * self._point.loss if self._is_regression else 1
            enough = max(enough, SETTLED * noise / self._agreed.effective_rows)
        self._has_converged = bool(decrement <= enough)
        if self._is_choosing and (self._has_converged or number >= MOST_CHOOSING_ROUNDS):
            self._is_choosing = False
            if validation and (factor := self._wanted_raise(validation.loss, rows)) > 1:
                self._l2, self._has_converged = self._l2 * factor, False
        return validation

    def verdict(self) -> Verdict:
        is_last = self._has_converged or self._round >= self._settings.rounds
        return Verdict(is_best=True, is_last=is_last, has_diverged=False)

    def keep(self) -> None:
        self._kept = self._point.parameters

    def model(self) -> GlmModel:
        agreed = self._agreed
        return GlmModel(self._schema, agreed.design, self._weights(self._kept), agreed.target_scale)

    def coefficients(self) -> list[Coefficient]:
        self._warnings: list[str] = []
        if role_of(self._settings.algorithm).is_alone:
            return []
        is_checked = self._settings.l2 == 0 and self._has_converged and self._is_whole
        next_step = self._point.step(self._penalty(self._l2)) if is_checked else None
        solution = Solution(self._point.parameters, self._covariance(), next_step, self._repeated)
        coefficients, self._warnings = summarise(solution, self._agreed, self._schema)
        return coefficients

    def state(self) -> Arrays:
        stage = np.array([self._is_choosing, self._has_converged])
        return {"parameters": self._point.parameters, "l2": self._l2, "stage": stage}

    def resume(self, state: Arrays) -> None:
        self._kept, self._l2 = state["parameters"], state["l2"]
        self._is_choosing, self._has_converged = state["stage"].tolist()
        with self._clients.uncounted():
            self._point = self._evaluate(self._kept, self._point)

    def details(self) -> Details:
        settings = self._settings
        if role_of(settings.algorithm).is_alone:
            return {}  # they would be one client's
        warnings = list(self._warnings)
        if not self._has_converged:
            warnings.append(
                f"Newton's method has not converged in {settings.rounds} rounds. Raise `rounds`"
                f"{'' if settings.l2 == 'auto' else ' or `l2`'}."
            )
        if settings.l2 == 0 and not self._is_whole:
            warnings.append(
                f"With {self._kept.size:,} coefficients, more than {MOST_TEXTBOOK:,}, there are no "
                "standard errors, and no checks for separation and collinear columns."
            )
        details = Details(parameters=self._kept.size, inputs=self._agreed.design.width - 1)
        if self._schema.weight and self._agreed.are_counts:
            details["counted_rows"] = round(self._agreed.total_weight)
        if settings.l2 == "auto":
            names = ["l2", "l2_pieces"][: 1 + int(self._agreed.design.is_piece.any())]
            details["penalty"] = dict(zip(names, self._l2.tolist(), strict=False))
        return details | {"warnings": warnings} if warnings else details

    def _sum(self, operation: str, *arguments: np.ndarray | str) -> np.ndarray:
        return self._clients.sum(operation, *arguments) / term_scale(self._clients.count)

    def _evaluate(self, parameters: np.ndarray, previous: Point | None) -> Point:
        # The Hessian of a squared error is the same everywhere.
        known = previous.curvature if previous and self._is_regression else None
        wanted = "nothing" if known else "whole" if self._is_whole else "diagonal"
        sums = self._sum("sum_derivatives", parameters, wanted)
        loss, gradient, hessian = np.split(sums, [1, 1 + parameters.size])
        if known:
            curvature = known
        elif self._is_whole:
            curvature = WholeHessian(symmetric(hessian, parameters.size))
        else:
            diagonal = np.maximum(hessian, 0).reshape(parameters.shape)
            curvature = HessianProducts(diagonal, self._multiply, self._probe)
        return Point(parameters, loss.item(), gradient.reshape(parameters.shape), curvature)

    def _multiply(self, direction: np.ndarray) -> np.ndarray:
        size = np.abs(direction).sum()
        return self._sum("multiply_hessian", direction / size) * size

    def _weights(self, parameters: np.ndarray) -> np.ndarray:
        weights = (parameters / self._agreed.norms).T
        return weights @ self._basis.T if len(self._basis) > 2 else weights

    def _validate(self, parameters: np.ndarray) -> tuple[Validation | None, float]:
        """Also return how many independent rows the validation rows are worth."""
        loss, score, weight = self._clients.sum("sum_validation", self._weights(parameters))
        return Validation.from_sums(loss, score, weight), weight / self._agreed.row_weight

    def _penalty(self, l2: np.ndarray) -> np.ndarray:
        """For each parameter, on the scale of the mean loss."""
        agreed = self._agreed
        penalty = l2[agreed.design.is_piece.astype(np.intp)]
        lacks_class = self._settings.l2 != 0 and not agreed.class_weights.all()
        penalty[0] = ABSENT_CLASS * agreed.row_weight * lacks_class
        penalty[list(self._repeated)] = np.inf
        return np.tile(penalty / agreed.norms**2 / agreed.total_weight, (len(self._probe), 1))

    def _choose_penalty(self) -> np.ndarray:
        """Update the penalty on the loss's quadratic approximation. Return the step under it."""
        point, agreed, before = self._point, self._agreed, self._l2
        step, groups = np.zeros_like(point.parameters), agreed.design.is_piece[1:]
        for attempt in range(point.curvature.solves_per_round):
            if attempt or self._round > 1:
                penalty = self._penalty(self._l2)
                freedom = point.curvature.degrees_of_freedom(penalty).sum(axis=0)
                squares = np.square((point.parameters + step) / agreed.norms).sum(axis=0)
                noise = 1.0
                if self._is_regression:
                    bend = -np.vdot(step, point.slope(penalty) + penalty * step)
                    error = max(2 * (point.loss + np.vdot(step, point.gradient)) + bend, 0)
                    spare = max(agreed.effective_rows - freedom.sum(), 0)
                    noise = (error * agreed.effective_rows + TYPICAL_NOISE) / (spare + 1)
                decided, sizes = (np.bincount(groups, each[1:], 2) for each in (freedom, squares))
                precision = (np.maximum(decided, 0) + 1) / (sizes + TYPICAL_SIZES**2)
                self._l2 = agreed.row_weight * noise * precision
            step = point.step(self._penalty(self._l2))
        if self._round > 1 and not self._is_regression and (self._l2 < before / MOST_FALL).any():
            # Where a step overshot, the loss is nearly straight. Its approximation then asks for
            # huge weights, they for a lower penalty, and that for still larger weights.
            self._l2 = before
            return point.step(self._penalty(before))
        return step

    def _wanted_raise(self, loss: float, rows: float) -> float:
        """The factor on the penalty that the validation rows clearly prefer, or else 1."""
        gains = [0.0]
        while len(gains) <= MOST_RAISES and gains[-1] > max(gains) - CLEAR_GAIN:
            step = self._point.step(self._penalty(self._l2 * RAISE_BY ** len(gains)))
            other, _ = self._validate(self._point.parameters + step)
            assert other
            if self._is_regression:
                gains.append(rows / 2 * math.log((loss + CONVERGED) / (other.loss + CONVERGED)))
            else:
                gains.append(rows * (loss - other.loss))
        return RAISE_BY ** int(np.argmax(gains)) if max(gains) > CLEAR_GAIN else 1.0

    def _covariance(self) -> np.ndarray | None:
        """Of the parameters. Under a penalty it is the posterior's, with the penalty as prior."""
        point, agreed, penalty = self._point, self._agreed, self._penalty(self._l2)
        if not isinstance(point.curvature, WholeHessian):
            return None
        inverse, rows, noise = point.curvature.inverse(penalty), agreed.effective_rows, 1.0
        if self._is_regression:
            spare = rows - point.curvature.degrees_of_freedom(penalty).sum()
            if spare < 0.5:
                return None
            noise = 2 * point.loss * rows / spare
        if agreed.are_counts:
            return inverse * noise / rows
        # Sampling weights are no counts of rows, so they need the sandwich estimator.
        prior = np.diag(np.nan_to_num(penalty, posinf=0).ravel()) * noise / rows
        middle = symmetric(self._sum("sum_gradient_squares"), len(inverse)) + prior
        return inverse @ middle @ inverse


def start(federation: Federation, settings: GlmSettings) -> GlmLearner:
    return GlmLearner(federation, settings)


def restore(arrays: Arrays, schema: Schema, settings: GlmSettings) -> GlmModel:
    return GlmModel(schema, Design.from_arrays(arrays), arrays["weights"], arrays["target_scale"])
