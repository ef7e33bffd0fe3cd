"""What could make the scores on a typed table mislead. These warn, and change nothing."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fedtab.data.schema import Task
from fedtab.data.table import Table
from fedtab.randomness import stream
from fedtab.survey.findings import Finding, Setting, counted, names, quoted, short, some

SMALL_CLASS, SMALL_CLIENT = 20, 50  # rows, of which a fifth is tested
MOST_EXAMINED = 50_000
# A single column often explains most of a numeric target, but seldom most of a class label.
LEAK_THRESHOLD = {"classification": 0.85, "regression": 0.97}


def check(table: Table) -> list[Finding]:
    repeats = _repeats(table)
    return [
        *_leaks(table, repeats),
        *_duplicates(repeats),
        *_small_classes(table),
        *_small_clients(table),
    ]


def inflation_warnings(table: Table) -> list[str]:
    """The findings that make scores look better than they are. The report repeats them."""
    repeats = _repeats(table)
    return [finding.text for finding in (*_leaks(table, repeats), *_duplicates(repeats))]


def dependence(column: np.ndarray, target: np.ndarray, task: Task) -> float:
    """About 0 if the column says nothing of the target, and 1 if it fixes it.

    Rows are sorted by the column, and neighbours' targets compared with those of random pairs,
    in the manner of Chatterjee's coefficient. The rows must come in random order.
    """
    ordered = target[np.argsort(column, kind="stable")]
    steps = np.diff(ordered)
    if not steps.any():
        return 0.0
    if task == "regression":
        return float(1 - np.mean(steps**2) / (2 * target.var()))
    shares = np.bincount(target) / len(target)
    avoidable = np.count_nonzero(steps) - (np.count_nonzero(shares) - 1)
    return float(1 - avoidable / (len(steps) * (1 - shares @ shares)))


def _repeats(table: Table) -> np.ndarray:
    """Whether each row equals an earlier one in its features and target."""
    digest = pd.util.hash_array(table.rows.target)
    for column in table.rows.features.T:
        digest = pd.util.hash_array(digest ^ column.view(f"u{column.itemsize}"))
    return np.asarray(pd.Series(digest).duplicated())


def _duplicates(repeats: np.ndarray) -> Iterator[Finding]:
    if count := int(repeats.sum()):
        yield Finding(
            f"{counted(count, 'duplicate row')}, equal to an earlier one in the target and all "
            "features. A copy in both the training and the test set inflates the scores. "
            "Remove them from the file, unless they are different cases."
        )


def _leaks(table: Table, repeats: np.ndarray) -> Iterator[Finding]:
    schema = table.schema
    # Copies, and the rows of one patient, would make any column seem to know the target.
    is_first = ~np.asarray(pd.Series(table.group).duplicated())
    rows = np.flatnonzero(is_first & ~repeats if repeats.mean() < 0.9 else is_first)
    rows = stream(0, "survey").permutation(rows)[:MOST_EXAMINED]
    target = table.rows.target[rows]
    if schema.task == "regression":
        target = pd.Series(target).rank().to_numpy()
    elif len(rows) - np.bincount(target).max() < 5:
        return  # chance alone could line up so few rows
    for column, values in zip(schema.columns, table.rows.features.T, strict=True):
        if dependence(values[rows], target, schema.task) >= LEAK_THRESHOLD[schema.task]:
            yield Finding(
                f"{quoted(column.name)} gives the target away: it alone predicts "
                f"{quoted(schema.target)} almost perfectly. Drop it, unless it is known at the "
                "time of the prediction.",
                [Setting(("drop",), column.name, "gives the target away", True, True)],
            )


def _small_classes(table: Table) -> Iterator[Finding]:
    if table.schema.task == "regression":
        return
    if small := _below(SMALL_CLASS, table.rows.target, table.schema.classes):
        yield Finding(
            f"Tiny classes, with under {SMALL_CLASS} rows: {small}. Their scores will be noisy; "
            "`values` can merge classes."
        )


def _small_clients(table: Table) -> Iterator[Finding]:
    sites = table.site_names
    if sites and (small := _below(SMALL_CLIENT, table.site, sites)):
        yield Finding(
            f"Tiny clients, with under {SMALL_CLIENT} rows: {small}. Their gains from federation "
            "will be very uncertain."
        )
    if len(sites) > 1 and table.schema.task == "classification":
        kinds = pd.Series(table.rows.target).groupby(table.site).nunique()
        if alike := [sites[site] for site in kinds.index[kinds == 1]]:
            yield Finding(
                f"All rows are of one class at {names(alike)}, so AUC is undefined there."
            )


def _below(least: int, codes: np.ndarray, labels: Sequence[str]) -> str:
    counts = np.bincount(codes, minlength=len(labels))
    return some(
        f"{short(labels[i])} ({counts[i]})" for i in np.argsort(counts) if counts[i] < least
    )
