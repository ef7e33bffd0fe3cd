"""`fedtab evaluate`: a stored model's scores on a labelled file, overall and by group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedtab import metrics
from fedtab.data.parquet import free_name
from fedtab.data.schema import Column, Schema, Subgroup
from fedtab.errors import FedtabError, suggest
from fedtab.ingest.cells.categories import find_categories
from fedtab.ingest.cells.notation import Notation
from fedtab.ingest.cells.numbers import check_numbers, numbers_in
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.new_rows import NewRows
from fedtab.ingest.roles.subgroups import agree_on_subgroup, describe_levels, subgroup_codes
from fedtab.ingest.roles.weights import read_weights
from fedtab.predict.scored_file import check_output, write_table
from fedtab.predict.scorer import CLIENT_NUMBER, SHOWN, Scored, Scorer
from fedtab.runs.summaries.distribution import Distribution
from fedtab.runs.summaries.drift import drift_warnings, read_training_columns
from fedtab.runs.summaries.subgroups import GAP, SMALL_CLASS, SMALL_ROWS, is_small

ALL = "all"
SCORES = (
    *("accuracy", "auc", "mse", "r2", "balanced_accuracy", "macro_f1", "pr_auc", "log_loss"),
    *("rmse", "mae", "sensitivity", "specificity", "precision", "threshold", "brier"),
    *("calibration_slope", "calibration_intercept"),
)
Group = tuple[str, np.ndarray]  # its name, and which rows are in it


def evaluate_files(
    run: Path,
    files: Sequence[Path],
    output: Path | None,
    site: str | None,
    reading: Mapping[str, Any],
    allow_unknown_sites: bool = False,
    threshold: float | None = None,
    by: Sequence[str] = (),
) -> list[str]:
    """Write to `output`, or print. Return what to tell the user.

    by: further columns to group by, besides the sites and the study's subgroups.
    """
    check_output(output, run, files)
    scorer = Scorer(run, threshold)
    schema, source = scorer.schema, files[0] if len(files) == 1 else list(files)
    scored = scorer.score(source, site, reading, allow_unknown_sites, _further_columns(schema, by))
    new, warnings = scored.rows, list(scored.warnings)
    assert new is not None
    truth = _read_truth(new, schema, ", ".join(map(str, files)), warnings)
    is_used = ~np.isnan(truth) & ~np.isnan(scored.predicted.reshape(len(truth), -1)[:, 0])
    if (weight := _read_weight(new, schema, is_used, warnings)) is not None:
        is_used &= weight > 0
    if not is_used.any():
        raise FedtabError(f"No row has both a prediction and a value of '{schema.target}'.")
    groups = [(ALL, is_used), *_sites(new, schema), *_subgroups(new, schema, by, warnings)]
    lines = {
        name: _scores(truth, weight, scored, members, schema)
        for name, is_member in groups
        if (members := is_member & is_used).any()
    }
    warnings += _mention_small([name for name, line in lines.items() if line["is_small"]])
    if trained := read_training_columns(run):
        warnings += drift_warnings(trained, new.features, schema)
    else:
        warnings.append("Drift was not checked: this model has no summary of its training rows.")
    table = pd.DataFrame([{"group": name, **line} for name, line in lines.items()])
    write_table(table.reindex(columns=["group", "rows", *SCORES]), output, Notation())
    done = [f"Wrote the scores of {is_used.sum():,} rows to {output}"] if output else []
    return [*(f"Warning: {warning}" for warning in warnings), *scorer.remarks(), *done]


def _scores(
    truth: np.ndarray, weight: metrics.Weight, scored: Scored, members: np.ndarray, schema: Schema
) -> dict[str, float]:
    truth = truth[members].astype(np.int64 if schema.classes else np.float64)
    given = truth, scored.predicted[members], None if weight is None else weight[members]
    scores, positives = {"rows": len(truth), **metrics.score(*given)}, None
    if len(schema.classes) == 2:
        threshold, positives = scored.decision.threshold, int(truth.sum())
        scores |= Distribution.of_rows(*given).confusion(threshold).scores()
        scores["threshold"] = 0.5 if threshold is None else threshold
    return scores | {"is_small": is_small(len(truth), positives)}


def _further_columns(schema: Schema, by: Sequence[str]) -> list[Column]:
    """Weights and subgroups also under the names that a partition's test.parquet gives them."""
    columns = {name: Column(name) for name in by}
    if schema.weight:
        columns |= {name: Column(name) for name in (schema.weight, _stored_weight(schema))}
    for subgroup in schema.subgroups:
        levels = None if subgroup.edges is not None else subgroup.levels
        stored = _stored_subgroup(schema, subgroup)
        columns |= {subgroup.name: Column(subgroup.name, levels)}
        columns |= {stored: Column(stored, subgroup.levels)}
    return [*(columns | {schema.target: Column(schema.target, schema.classes or None)}).values()]


def _stored_weight(schema: Schema) -> str:
    return free_name(schema, "row_weight")


def _stored_subgroup(schema: Schema, subgroup: Subgroup) -> str:
    return free_name(schema, f"{subgroup.name} (subgroup)")


def _read_truth(new: NewRows, schema: Schema, files: str, warnings: list[str]) -> np.ndarray:
    """Each row's class or value, and NaN for a gap."""
    if (parts := new.further.get(schema.target)) is None:
        raise FedtabError(
            f"{files} lacks the target '{schema.target}'. To predict rows whose outcome is not "
            "known, use `fedtab predict`."
        )
    values = [
        _classes_in(part, schema) if schema.classes else check_numbers(part, numbers_in(part))
        for part in parts
    ]
    truth = np.concatenate(values)[new.order]
    if gaps := np.isnan(truth).sum():
        warnings.append(f"Left out {gaps:,} of {len(truth):,} rows that lack '{schema.target}'.")
    return truth


def _classes_in(part: Part, schema: Schema) -> np.ndarray:
    codes, words = pd.factorize(part.text())
    labels = np.append(find_categories(words.tolist(), schema.classes), np.nan)[codes]
    if (labels < 0).any():
        known = ", ".join(schema.classes[:10]) + (" and more" if len(schema.classes) > 10 else "")
        part.refuse(labels < 0, f"is not one of the model's classes: {known}.")
    return labels


def _read_weight(
    new: NewRows, schema: Schema, is_used: np.ndarray, warnings: list[str]
) -> metrics.Weight:
    if not schema.weight:
        return None
    if parts := new.further.get(schema.weight) or new.further.get(_stored_weight(schema)):
        return read_weights(parts, is_used[np.argsort(new.order)])[new.order]
    warnings.append(f"There is no column '{schema.weight}', so the scores are not weighted.")
    return None


def _sites(new: NewRows, schema: Schema) -> Iterator[Group]:
    column, sites = schema.reading.get("client_column", "site"), pd.Series(new.sites, dtype=str)
    if not any(new.sites) and {"row_id", CLIENT_NUMBER} <= set(new.cells):
        column, sites = CLIENT_NUMBER, new.cells[CLIENT_NUMBER].astype(str).str.removesuffix(".0")
    codes, names = pd.factorize(sites, sort=True)
    return ((f"{column}={name}", codes == code) for code, name in enumerate(names))


def _subgroups(
    new: NewRows, schema: Schema, by: Sequence[str], warnings: list[str]
) -> Iterator[Group]:
    for subgroup in (*schema.subgroups, *_asked_subgroups(new, schema, by)):
        parts = new.further.get(subgroup.name)
        if stored := new.further.get(_stored_subgroup(schema, subgroup)):
            subgroup, parts = replace(subgroup, edges=None), stored
        if parts is None:
            warnings.append(f"There is no column '{subgroup.name}', so it has no scores by group.")
            continue
        codes = subgroup_codes(subgroup, parts)[new.order]
        is_filled = np.concatenate([part.is_filled for part in parts])[new.order]
        for code, level in enumerate(subgroup.levels):
            yield f"{subgroup.name}={level}", codes == code
        yield f"{subgroup.name}=(unseen)", is_filled & (codes < 0)
        yield f"{subgroup.name}={GAP}", ~is_filled


def _asked_subgroups(new: NewRows, schema: Schema, by: Sequence[str]) -> Iterator[Subgroup]:
    known = {subgroup.name for subgroup in schema.subgroups} | {schema.reading.get("client_column")}
    for name in (name for name in dict.fromkeys(by) if name not in known):
        if name not in new.further:
            cure = suggest(name, new.cells.columns)
            raise FedtabError(f"--by: there is no column '{name}'. {cure}")
        levels = describe_levels(name, new.further[name], is_categorical=False, has_edges=False)
        try:
            yield agree_on_subgroup(name, [levels], None, is_categorical=False)
        except FedtabError as error:
            problem = str(error).removeprefix("`subgroups`: ").partition(". ")[0]
            raise FedtabError(f"--by: {problem}.") from error


def _mention_small(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    more = f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else ""
    return [
        f"The scores of {', '.join(names[:SHOWN])}{more} are rough: they rest on fewer than "
        f"{SMALL_ROWS} rows, or on fewer than {SMALL_CLASS} of one of two classes."
    ]
