"""Server code: what all clients must know before the first step, from sums over their rows."""

from dataclasses import dataclass, replace

import numpy as np

from fedtab.data.schema import Schema
from fedtab.features.agreement import agree_on_encoding, count_rows
from fedtab.features.encoding import FAR, GAP, MOST_CATEGORIES, Encoding
from fedtab.federation.learner import Federation
from fedtab.glm.model import Design, class_basis
from fedtab.settings.glm import MOST_PENALISED, MOST_PIECES, USUAL_BINS, GlmSettings

ROWS_PER_PIECE = 5


@dataclass(frozen=True)
class Agreement:
    """norms: each input's root mean square. class_weights: the summed weights of the rows.

    references: for each categorical column, its commonest value.
    are_counts: all row weights are whole numbers, and so stand for repeated rows.
    row_weight: the weight that is worth one independent row. Unless weights are counts, it leads
        to Kish's effective sample size.
    """

    design: Design
    norms: np.ndarray
    target_scale: np.ndarray
    references: dict[int, int]
    class_weights: np.ndarray
    are_counts: bool
    row_weight: float

    @property
    def total_weight(self) -> float:
        return float(self.class_weights.sum())

    @property
    def effective_rows(self) -> float:
        return self.total_weight / self.row_weight


def agree(federation: Federation, settings: GlmSettings) -> Agreement:
    clients, schema = federation.clients, federation.schema
    rows, _ = count_rows(clients)
    squares, fractions, *class_weights = clients.sum("sum_row_weights").tolist()
    total, bins = sum(class_weights), 0
    row_weight = squares / total if fractions else 1.0
    if settings.encoding == "piecewise":
        bins = settings.bins or affordable_bins(schema, total / row_weight)
    encoding = agree_on_encoding(clients, schema, rows, bins, federation.fewest_rows)

    design = _design(encoding, schema, settings, bins)
    mean_squares = clients.sum("sum_input_squares", design.arrays()) / total
    shares = mean_squares[design.first_flag :]
    is_kept, references = shares > 0, {}
    for column in np.unique(design.flag_columns).tolist():
        if schema.columns[column].is_categorical:
            own = np.flatnonzero(design.flag_columns == column)
            # Rounded, so that the order in which floats were added breaks no tie.
            ranks = np.where(design.flag_values[own] == GAP, 0, shares[own].round(12))
            commonest = own[ranks.argmax()]
            references[column] = int(design.flag_values[commonest])
            # A penalty shrinks all categories to their mean. Without one, a flag is redundant.
            is_kept[commonest] &= settings.l2 != 0
    flags = {name: getattr(design, name)[is_kept] for name in ("flag_columns", "flag_values")}
    mean_squares = np.concatenate([mean_squares[: design.first_flag], shares[is_kept]])
    design, norms = replace(design, **flags), np.sqrt(np.where(mean_squares > 0, mean_squares, 1))

    clients.tell("use_design", design.arrays(), norms, encoding.target_scale, total)
    weighting = np.array(class_weights), not fractions, row_weight
    return Agreement(design, norms, encoding.target_scale, references, *weighting)


def affordable_bins(schema: Schema, rows: float) -> int:
    """As many as the rows can inform, while the Hessian stays small enough to send. 0 for none."""
    sizes = [min(len(c.categories), MOST_CATEGORIES) for c in schema.columns if c.categories]
    numbers = len(schema.columns) - len(sizes)
    outputs = class_basis(len(schema.classes)).shape[1]
    room = MOST_PENALISED // outputs - 1 - sum(sizes) - len(sizes) - 2 * numbers  # with gaps' flags
    pieces = min(room, MOST_PIECES, round(rows) // (ROWS_PER_PIECE * outputs)) // max(numbers, 1)
    return min(pieces + 2, USUAL_BINS) if pieces > 0 else 0


def _design(encoding: Encoding, schema: Schema, settings: GlmSettings, bins: int) -> Design:
    """Each number's straight line and then its pieces, and the flags."""
    ramps = []
    numbers = encoding.number_columns, encoding.mean, encoding.deviation
    for column, mean, deviation in zip(*numbers, strict=True):
        knots = encoding.piece_knots[:, encoding.piece_columns == column].T.tolist()
        # A column of two values keeps its line whole. Without cuts, only 0 and 1 can be told.
        is_binary = not knots if bins else np.isclose(deviation**2, mean * (1 - mean))
        reach = np.inf if is_binary or settings.encoding == "standard" else FAR * deviation
        ramps.append((column, mean - reach, mean + reach, mean, deviation))
        ramps += [(column, low, high, np.clip(mean, low, high), high - low) for low, high in knots]
    columns, *ends_and_scales = np.array(ramps, np.float64).reshape(-1, 5).T.copy()

    flags = set(zip(encoding.flag_columns.tolist(), encoding.flag_values.tolist(), strict=True))
    if settings.l2 == 0:  # the encoding leaves the rarest categories out
        for index in set(encoding.flag_columns.tolist()):
            categories = schema.columns[index].categories or ()
            flags |= {(index, value) for value in range(GAP, len(categories))}
    flag_columns, flag_values = np.array(sorted(flags), np.int64).reshape(-1, 2).T.copy()
    low, high, centre, scale = ends_and_scales
    return Design(columns.astype(np.int64), low, high, centre, scale, flag_columns, flag_values)
