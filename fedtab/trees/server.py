"""Server code that all tree models share: bins, the target's scale and validation, from sums."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fedtab.data.schema import Schema
from fedtab.errors import FedtabError
from fedtab.features.cuts import agree_on_cuts, weight_shift
from fedtab.federation.clients import Clients
from fedtab.federation.learner import Federation
from fedtab.federation.rounds import ValidationSum
from fedtab.federation.validation import Validation
from fedtab.settings.trees import BoostedSettings
from fedtab.trees.binning import Binning, ColumnBins, category_bins
from fedtab.trees.objective import Objective
from fedtab.trees.sums import LOWEST_EXPONENT, mean_of_limbs


def agree(federation: Federation, bins: int) -> tuple[Binning, Objective]:
    """Settle from the training rows what every client must know before the first tree."""
    clients, schema = federation.clients, federation.schema
    objective = find_objective(clients, schema)
    shift = weight_shift(objective.whole_weight) if objective.weighted else None
    asked = range(len(schema.columns)), objective.rows, bins, federation.fewest_rows, shift
    columns = federation.prepared.once(
        "bins", bins, lambda: list(find_bins(clients, schema, *asked))
    )
    # With nothing to split on, one constant column still carries the root's sums.
    binning = Binning(tuple(column for column, varies in columns if varies) or (columns[-1][0],))
    clients.tell("use_bins", objective.arrays() | binning.arrays())
    return binning, objective


def weight_warnings(objective: Objective, settings: BoostedSettings) -> list[str]:
    """Weights that add up to 1, say, would leave boosting's default penalties no tree to grow."""
    mean, penalty = objective.mean_weight, max(settings.l2, settings.min_child_weight)
    if not (objective.weighted and mean < 0.1 and penalty > 100 * mean):
        return []
    return [
        f"The rows' weights average {mean:.2g}, and `l2` and `min_child_weight` are in their "
        "units, so the trees may hardly grow. Multiply both settings by that average."
    ]


def validation_sum(objective: Objective, to: Sequence[int] | None = None) -> ValidationSum:
    return ValidationSum("sum_validation", (), partial(read_validation, objective), to)


def read_validation(objective: Objective, total: np.ndarray) -> Validation | None:
    """total: of `Targets.sum_validation` over the clients."""
    if not total[0].any():
        return None
    if objective.weighted:
        accuracy, loss = (mean_of_limbs(limbs, total[0]) for limbs in total[1:])
    else:
        rows, hits = total[:2].tolist()
        accuracy, loss = hits / rows, mean_of_limbs(total[2:], rows)
    squared_error = loss * objective.spread * objective.spread
    return Validation(loss, squared_error if objective.is_regression else accuracy)


def find_objective(clients: Clients, schema: Schema, to: Sequence[int] | None = None) -> Objective:
    ask = partial(clients.sum, to=to)
    counts = ask("count_rows" if schema.weight or schema.task == "regression" else "count_classes")
    if not counts.any():
        raise FedtabError("No client has a training row; a tree model needs at least one.")
    weighted = tuple(counts.tolist()) if schema.weight else ()
    if weighted:
        shift = weight_shift(weighted[1])
        counts = np.ldexp(ask("count_classes", shift), -shift)
    objective = Objective(counts, schema.task, weighted=weighted)
    if schema.task == "classification":
        return objective

    def moment(centre: float, power: int) -> tuple[float, int]:
        """The mean of ((target - centre) / 2**e) ** power, and the e that keeps all below 1."""
        exponents = np.flatnonzero(ask("count_exponents", np.array(centre)))
        exponent = int(exponents.max(initial=0) + LOWEST_EXPONENT)
        limbs, *weight = ask("sum_powers", np.array(exponent), power)
        return mean_of_limbs(limbs, weight[0] if weight else objective.rows), exponent

    centre = math.ldexp(*moment(centre=0.0, power=1))
    mean_square, exponent = moment(centre, power=2)
    spread = math.ldexp(math.sqrt(mean_square), exponent)
    # A constant target has no spread, so errors are measured against its size.
    return replace(objective, centre=centre, spread=spread or abs(centre) or 1.0)


def find_bins(
    clients: Clients,
    schema: Schema,
    columns: Sequence[int],
    rows: int,
    bins: int,
    fewest_rows: int = 0,
    shift: int | None = None,
) -> Iterable[tuple[ColumnBins, bool]]:
    """Yield each column's bins, and whether they divide the rows at all.

    shift: see `weight_shift`, if the rows have weights.
    """
    found: dict[int, tuple[bool, np.ndarray]] = {}  # whether only some rows have gaps; the table
    if categorical := [index for index in columns if schema.columns[index].is_categorical]:
        ends = np.cumsum([len(schema.columns[index].categories or ()) + 1 for index in categorical])
        all_counts = np.split(clients.sum("count_categories", categorical, shift), ends[:-1])
        for index, counts in zip(categorical, all_counts, strict=True):
            found[index] = bool(0 < counts[0] < counts.sum()), category_bins(counts[1:], bins)
    numeric = [index for index in columns if index not in found]
    for index, (values, cuts) in agree_on_cuts(clients, numeric, rows, bins, fewest_rows).items():
        found[index] = 0 < values < rows, cuts
    for index in columns:
        has_gaps, table = found[index]
        binned = ColumnBins(index, schema.columns[index].is_categorical, table)
        yield binned, binned.width > 2 or has_gaps
