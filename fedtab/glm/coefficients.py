"""From the fitted parameters to named terms in the columns' own units, with standard errors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fedtab.data.schema import Column, Schema
from fedtab.features.encoding import GAP
from fedtab.federation.learner import Coefficient
from fedtab.glm.agreement import Agreement
from fedtab.glm.model import Design, class_basis

INTERCEPT, MISSING = "(intercept)", "(missing)"
# Under separation the loss stops falling, but each step still moves some log-odds by about 1.
STILL_MOVING = 0.01
UNBOUNDED_ERROR = 100.0  # in log-odds, for a flag or for a deviation of a number
MOST_NAMED = 8


@dataclass(frozen=True)
class Solution:
    """All on the scale of `fedtab.glm.client`.

    next_step: the Newton step after the last, if the fit has converged without a penalty.
    repeated: the inputs that were left out, each with those that it is a combination of.
    """

    parameters: np.ndarray
    covariance: np.ndarray | None
    next_step: np.ndarray | None
    repeated: dict[int, list[int]]


@dataclass(frozen=True)
class Term:
    """The sum of some inputs' weights, each times a factor. The first input is the term's own.

    span: for a piecewise column, the values between which this is the mean slope.
    """

    name: str
    inputs: list[int]
    factors: np.ndarray
    span: tuple[float, float] | None = None


def summarise(
    solution: Solution, agreed: Agreement, schema: Schema
) -> tuple[list[Coefficient], list[str]]:
    """The terms, for each class but the first, and warnings about those without an estimate."""
    terms, basis = list(_terms(agreed, schema)), class_basis(len(schema.classes))
    centre, spread = agreed.target_scale.tolist()
    outputs, width = solution.parameters.shape
    against_first = basis[1:] - basis[0] if len(basis) > 1 else basis
    coefficients, moving, vague = list[Coefficient](), [], []
    for place, mix in enumerate(against_first):
        for term in terms:
            row = Coefficient(term.name, span=term.span)
            if len(basis) > 2:
                row = row._replace(classes=(schema.classes[place + 1], schema.classes[0]))
            if term.inputs and term.inputs[0] not in solution.repeated:
                where = (width * np.arange(outputs)[:, None] + term.inputs).ravel()
                factors = np.outer(mix, term.factors / agreed.norms[term.inputs]).ravel()
                estimate = factors @ solution.parameters.ravel()[where] * spread
                row = row._replace(estimate=float(estimate + centre * (term is terms[0])))
                if solution.covariance is not None:
                    variance = factors @ solution.covariance[np.ix_(where, where)] @ factors
                    row = row._replace(std_error=float(np.sqrt(max(variance, 0)) * spread))
                if solution.next_step is not None and schema.task == "classification":
                    size = np.linalg.norm(term.factors)
                    if abs(factors @ solution.next_step.ravel()[where]) > STILL_MOVING * size:
                        moving.append(len(coefficients))
                    elif (row.std_error or 0) > UNBOUNDED_ERROR * size:
                        vague.append(len(coefficients))
            coefficients.append(row)

    warnings = list(_collinearity(solution.repeated, terms))
    if solution.next_step is not None and (idle := [t.name for t in terms if not t.inputs]):
        warnings.append(
            f"The training rows do not vary in {_named(idle)}, so there is no estimate."
        )
    if separated := sorted(moving + vague if moving else []):
        warnings.append(
            "Separation: the columns predict the class of some training rows perfectly, so there "
            f"is no finite estimate for {_named(coefficients[i].term for i in separated)}. Merge "
            "rare categories, drop a column that gives the target away, or set `l2` above 0."
        )
    for index in separated:
        coefficients[index] = coefficients[index]._replace(estimate=None, std_error=None)
    return coefficients, warnings


def _terms(agreed: Agreement, schema: Schema) -> Iterator[Term]:
    design, offsets = agreed.design, schema.reading.get("offsets", {})
    flags: dict[int, dict[int, int]] = {}  # by column and value, the input
    pairs = zip(design.flag_columns.tolist(), design.flag_values.tolist(), strict=True)
    for place, (index, value) in enumerate(pairs, design.first_flag):
        flags.setdefault(index, {})[value] = place

    zeros = np.array([-offsets.get(schema.columns[i].name, 0.0) for i in design.ramp_columns])
    usual = [flags[i][v] for i, v in agreed.references.items() if v in flags.get(i, ())]
    factors = np.concatenate([[1], design.ramps(zeros), np.ones(len(usual))])
    yield Term(INTERCEPT, [*range(design.first_flag), *usual], factors)

    for index, column in enumerate(schema.columns):
        own = flags.get(index, {})
        if not column.is_categorical:
            yield _slope(design, index, column.name, offsets.get(column.name, 0.0))
            if own:
                yield Term(f"{column.name}: {MISSING} vs mean", [own[GAP]], np.ones(1))
        elif own:
            yield from _contrasts(column, own, agreed.references[index])
        else:
            yield Term(column.name, [], np.ones(0))


def _slope(design: Design, column: int, name: str, offset: float) -> Term:
    ramps = np.flatnonzero(design.ramp_columns == column)
    inputs = (ramps + 1).tolist()
    if len(ramps) <= 1:
        return Term(name, inputs, 1 / design.ramp_scale[ramps])
    # From a deviation below the mean to one above, as far as there are pieces.
    wanted = design.ramp_centre[ramps[0]] + np.array([-1, 1]) * design.ramp_scale[ramps[0]]
    knots = np.array([design.ramp_low[ramps[1]], design.ramp_high[ramps[-1]]])
    ends = np.clip(wanted, *knots)
    low, high = (ends if ends[0] < ends[1] else knots).tolist()
    below, above = design.ramps(np.array([[low], [high]]), ramps)
    return Term(name, inputs, (above - below) / (high - low), (low + offset, high + offset))


def _contrasts(column: Column, inputs: dict[int, int], reference: int) -> Iterator[Term]:
    names = [*(column.categories or ()), MISSING]  # `GAP` is -1
    base = [inputs[reference]] if reference in inputs else []
    for value in sorted(inputs, key=lambda value: value == GAP):
        if value != reference:
            name = f"{column.name}: {names[value]} vs {names[reference]}"
            yield Term(name, [inputs[value], *base], np.array([1.0] + [-1.0] * len(base)))


def _collinearity(repeated: dict[int, list[int]], terms: list[Term]) -> Iterator[str]:
    names = {place: term.name for term in terms for place in term.inputs}
    own_inputs = {term.inputs[0] for term in terms if term.inputs}
    faults = [
        f"'{names[place]}' follows from {_named(names[s] for s in sources if s or not sources[1:])}"
        for place, sources in repeated.items()
        if place in own_inputs  # a piece that adds nothing is no fault of the table
    ]
    if faults:
        more = f"; and {len(faults) - MOST_NAMED} more" if faults[MOST_NAMED:] else ""
        yield (
            f"Collinear columns: {'; '.join(faults[:MOST_NAMED])}{more}. Such a term is left out "
            "and has no estimate, and the others take over its effect. Drop a column of each set."
        )


def _named(names: Iterable[str]) -> str:
    quoted = [f"'{name}'" for name in dict.fromkeys(names)]
    more = f" and {len(quoted) - MOST_NAMED} more" if quoted[MOST_NAMED:] else ""
    return ", ".join(quoted[:MOST_NAMED]) + more
