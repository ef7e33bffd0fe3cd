"""Server code that all tree models share: bins, the target's scale and validation, from sums."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.features.cuts import agree_on_cuts
from fedtab.federation.clients import Clients
from fedtab.federation.learner import Federation
from fedtab.federation.rounds import ValidationSum
from fedtab.federation.validation import Validation
from fedtab.trees.binning import Binning, ColumnBins, category_bins
from fedtab.trees.objective import Objective
from fedtab.trees.sums import LIMBS, LOWEST_EXPONENT, mean_of_limbs


def agree(federation: Federation, bins: int) -> tuple[Binning, Objective]:
    """Settle from the training rows what every client must know before the first tree."""
    clients, schema = federation.clients, federation.schema
    objective = find_objective(clients, schema)
    asked = range(len(schema.columns)), objective.rows, bins, federation.fewest_rows
    columns = federation.prepared.once(
        "bins", bins, lambda: list(find_bins(clients, schema, *asked))
    )
    # With nothing to split on, one constant column still carries the root's sums.
    binning = Binning(tuple(column for column, varies in columns if varies) or (columns[-1][0],))
    clients.tell("use_bins", objective.arrays() | binning.arrays())
    return binning, objective


def validation_sum(objective: Objective, to: Sequence[int] | None = None) -> ValidationSum:
    return ValidationSum("sum_validation", (), partial(read_validation, objective), to)


def read_validation(objective: Objective, total: np.ndarray) -> Validation | None:
    """total: of `Targets.sum_validation` over the clients."""
    rows, hits = total[:2].tolist()
    if rows == 0:
        return None
    loss, *weighted = (mean_of_limbs(limbs, rows) for limbs in total[2:].reshape(-1, LIMBS))
    accuracy = hits / rows
    if weighted:
        loss, accuracy = loss / weighted[0], weighted[1] / weighted[0]
    squared_error = loss * objective.spread * objective.spread
    return Validation(loss, squared_error if objective.is_regression else accuracy)


def find_objective(clients: Clients, schema: Schema, to: Sequence[int] | None = None) -> Objective:
    ask = partial(clients.sum, to=to)
    counts = ask("count_rows" if schema.task == "regression" else "count_classes")
    rows = int(counts.sum())
    if rows == 0:
        raise FedtabError("No client has a training row; a tree model needs at least one.")
    if schema.task == "classification":
        return Objective(counts, schema.task)

    def moment(centre: float, power: int) -> tuple[float, int]:
        """The mean of ((target - centre) / 2**e) ** power, and the e that keeps all below 1."""
        exponents = np.flatnonzero(ask("count_exponents", np.array(centre)))
        exponent = int(exponents.max(initial=0) + LOWEST_EXPONENT)
        return mean_of_limbs(ask("sum_powers", np.array(exponent), power), rows), exponent

    centre = math.ldexp(*moment(centre=0.0, power=1))
    mean_square, exponent = moment(centre, power=2)
    spread = math.ldexp(math.sqrt(mean_square), exponent)
    # A constant target has no spread, so errors are measured against its size.
    return Objective(counts, schema.task, centre, spread or abs(centre) or 1.0)


def find_bins(
    clients: Clients,
    schema: Schema,
    columns: Sequence[int],
    rows: int,
    bins: int,
    fewest_rows: int = 0,
) -> Iterable[tuple[ColumnBins, bool]]:
    """Yield each column's bins, and whether they divide the rows at all."""
    found: dict[int, tuple[int, np.ndarray]] = {}  # the values that a column has, and its table
    if categorical := [index for index in columns if schema.columns[index].is_categorical]:
        ends = np.cumsum([len(schema.columns[index].categories or ()) for index in categorical])
        all_counts = np.split(clients.sum("count_categories", categorical), ends[:-1])
        for index, counts in zip(categorical, all_counts, strict=True):
            found[index] = int(counts.sum()), category_bins(counts, bins)
    numeric = [index for index in columns if index not in found]
    found |= agree_on_cuts(clients, numeric, rows, bins, fewest_rows)
    for index in columns:
        values, table = found[index]
        binned = ColumnBins(index, schema.columns[index].is_categorical, table)
        yield binned, binned.width > 2 or 0 < values < rows
