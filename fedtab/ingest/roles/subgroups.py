"""The columns by which scores are broken down, and each row's level in them.

Numbers without given edges are banded by their first digit, as ages are by decades. So a row's
band depends on its own value alone: no test row moves an edge, and all sites band alike.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from typing_extensions import TypedDict  # pydantic checks it, and needs this one on Python 3.11

from fedtab.data.schema import OTHER, Subgroup
from fedtab.errors import FedtabError
from fedtab.ingest.cells.categories import find_categories, merge_spellings, to_categories
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.columns import TypedColumn, as_categories, infer_type
from fedtab.ingest.limits import MAX_LEVELS

FEW_NUMBERS = 10  # so many distinct numbers are codes, each a level of its own
_POSITIVE = np.outer(10.0 ** np.arange(1, 16), np.arange(1, 10)).ravel()
_ROUND_EDGES = np.concatenate([-_POSITIVE[::-1], [0], _POSITIVE])


class Levels(TypedDict):
    """What one file has in a subgroup column, without the values that too few rows have.

    names: None for a quantity. bands: those of its numbers, as places among the round edges.
    """

    names: list[str] | None
    has_rare: bool
    bands: list[int]


def describe_levels(
    name: str, parts: Sequence[Part], is_categorical: bool, has_edges: bool, fewest_rows: int = 1
) -> Levels:
    column = _numbers(name, parts) if has_edges else _typed(name, parts, is_categorical)
    values, bands = column.values[~np.isnan(column.values)], []
    if column.categories is None:
        sizes = np.bincount(np.searchsorted(_ROUND_EDGES, values, side="right"))
        bands = [] if has_edges else np.flatnonzero(sizes >= fewest_rows).tolist()
        if has_edges or len(np.unique(values)) > FEW_NUMBERS:
            return Levels(names=None, has_rare=False, bands=bands)
        column = as_categories(name, parts)
    names, codes = column.categories or (), column.values[~np.isnan(column.values)].astype(np.intp)
    is_common = np.bincount(codes, minlength=len(names)) >= fewest_rows
    common = [name for name, is_named in zip(names, is_common, strict=True) if is_named]
    return Levels(names=common, has_rare=not is_common.all(), bands=bands)


def agree_on_subgroup(
    name: str, found: Sequence[Levels], edges: Sequence[float] | None, is_categorical: bool
) -> Subgroup:
    """found: in each file that has the column. edges: the study's."""
    cure = f"Give the edges of its bands, as in `subgroups: {{{name}: [40, 65]}}`"
    if edges is None and all(own["names"] is not None for own in found):
        words = pd.Series([level for own in found for level in own["names"] or ()], dtype=str)
        codes, levels = to_categories(words)
        if levels and not is_categorical:
            _, levels = merge_spellings(codes, levels)
        if any(own["has_rare"] for own in found) and OTHER not in levels:
            levels = (*levels, OTHER)
        subgroup, cure = Subgroup(name, levels), "Merge or correct its values under `values`"
    else:
        if edges is None:
            bands = [band for own in found for band in own["bands"]] or [0]
            edges = _ROUND_EDGES[min(bands) : max(bands)].tolist()
        subgroup = Subgroup(name, _band_names(edges), tuple(edges))
    if not 2 <= (count := len(subgroup.levels)) <= MAX_LEVELS:
        raise FedtabError(
            f"`subgroups`: the column '{name}' gives {count:,} group{'s' * (count != 1)}, but 2 to "
            f"{MAX_LEVELS} are allowed. {cure}, or leave it out."
        )
    return subgroup


def subgroup_codes(subgroup: Subgroup, parts: Sequence[Part]) -> np.ndarray:
    """Each row's index in the levels. It is -1 for a gap, and for a value that has no level."""
    if subgroup.edges is not None:
        values = _numbers(subgroup.name, parts).values
        places = np.searchsorted(subgroup.edges, values, side="right")
        return np.where(np.isnan(values), -1, places).astype(np.int32)
    written = as_categories(subgroup.name, parts, merge=False)
    places = find_categories(written.categories or (), subgroup.levels)
    other = subgroup.levels.index(OTHER) if OTHER in subgroup.levels else -1
    places = np.append(np.where(places < 0, other, places), -1)
    return places[np.nan_to_num(written.values, nan=-1).astype(np.intp)].astype(np.int32)


def _typed(name: str, parts: Sequence[Part], is_categorical: bool = False) -> TypedColumn:
    column = infer_type(name, parts, is_categorical)
    if column.problem:
        raise FedtabError(column.problem)
    if column.kind == "date":
        raise FedtabError(f"`subgroups`: '{name}' holds dates. Name a column of words or numbers.")
    return column


def _numbers(name: str, parts: Sequence[Part]) -> TypedColumn:
    if (column := _typed(name, parts)).categories:
        raise FedtabError(f"`subgroups`: '{name}' holds words, so it has no bands and no edges.")
    return column


def _band_names(edges: Sequence[float]) -> tuple[str, ...]:
    if not (marks := [f"{edge:.12g}" for edge in edges]):
        return ("all",)
    between = (f"{low} to under {high}" for low, high in pairwise(marks))
    return f"under {marks[0]}", *between, f"{marks[-1]} or more"
