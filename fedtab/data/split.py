"""The split into training, validation and test rows, which the seed and the rule alone fix."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fedtab.data.schema import Rows
from fedtab.data.table import Periods, Table, TableOrigin
from fedtab.randomness import stream

TRAIN, VALID, TEST, LEFT_OUT = range(4)
TEST_EVERY = 5
VALID_EVERY = 10  # of the rows that are not test rows
BLOCKS = 20  # into which the test rows are dealt for the jackknife

_SHARES = ((TEST, TEST_EVERY), (VALID, VALID_EVERY))
_LEFT_OUT = {
    "time": "lie in the test period but belong to a group that began before it",
    "new-site": "lie at a training site but belong to a group with rows at a held-out site",
}


def draw_split(table: Table, origin: TableOrigin, seed: int, is_per_site: bool) -> np.ndarray:
    """Return TRAIN, VALID, TEST or LEFT_OUT for each row, by the table's rule."""
    if origin.get("design") == "time":
        return split_by_time(table, origin["periods"], seed)
    if origin.get("design") == "new-site":
        return split_by_site(table, seed)
    return (split_per_site if is_per_site else split)(table, seed)


def split(table: Table, seed: int) -> np.ndarray:
    """Return TRAIN, VALID or TEST for each row.

    The split is a systematic sample. Groups are shuffled and sorted by class and site, and every
    n-th is taken from a random start. So each class, and each site's part of it, gets the right
    shares to within one group, however small it is.
    """
    _, first_row, group_of_row = np.unique(table.group, return_index=True, return_inverse=True)
    return _split_groups(table, first_row, stream(seed, "split"), _SHARES)[group_of_row]


def split_per_site(
    table: Table, seed: int, shares: Sequence[tuple[int, int]] = _SHARES
) -> np.ndarray:
    """The same for each site by itself, so that a site's parts don't depend on the other sites.

    A group with rows at several sites is split with the site of its first row.
    """
    _, first_row, group_of_row = np.unique(table.group, return_index=True, return_inverse=True)
    part = np.empty(len(first_row), np.int64)
    alone = replace(table, site=np.zeros_like(table.site))
    for site, own in _by_site(table.site[first_row]):
        part[own] = _split_groups(alone, first_row[own], stream(seed, "split", site), shares)
    return part[group_of_row]


def split_by_time(table: Table, periods: Periods, seed: int) -> np.ndarray:
    """A group goes where its first row lies, and only test groups keep rows in the test period.

    So no group is in two parts, and no model learns from the time that it is tested on.
    """
    assert table.time is not None
    _, first_row, group_of_row = np.unique(table.group, return_index=True, return_inverse=True)
    part = np.searchsorted(
        [periods["valid_from"], periods["test_from"]], first_times(table.time, table.group), "right"
    )
    recent = np.flatnonzero(part == VALID)
    for site, own in _by_site(table.site[first_row[recent]]):
        rng = stream(seed, "split", site)
        kept = int(len(own) * periods["valid_share"] + rng.random())
        part[recent[rng.permutation(own)[kept:]]] = TRAIN
    part = part[group_of_row]
    return np.where((part != TEST) & (table.time >= periods["test_from"]), LEFT_OUT, part)


def first_times(time: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Each group's earliest time, in the order of the groups' numbers."""
    order = np.lexsort([time, group])
    return time[order[np.unique(group[order], return_index=True)[1]]]


def split_by_site(table: Table, seed: int) -> np.ndarray:
    """All rows of the held-out sites are test rows. The others set their own validation rows."""
    is_test = np.isin(table.site, held_out_sites(len(table.site_names), seed))
    part = split_per_site(table, seed, _SHARES[1:])
    part[np.isin(table.group, table.group[is_test])] = LEFT_OUT
    return np.where(is_test, TEST, part)


def held_out_sites(sites: int, seed: int) -> np.ndarray:
    """Seeds go through the folds of a cross-validation over sites, and then through new folds."""
    folds = min(sites, TEST_EVERY)
    repeat, fold = divmod(seed, folds)
    return np.sort(stream(repeat, "held-out sites").permutation(sites)[fold::folds])


def held_out_by_name(site_names: Sequence[str], seed: int) -> dict[str, int]:
    return {site_names[site]: site for site in held_out_sites(len(site_names), seed).tolist()}


def tested_rows(table: Table, origin: TableOrigin, part: np.ndarray) -> Rows:
    """The test rows, with the blocks and sites that the design's intervals need."""
    is_test = part == TEST
    rows = table.rows.take(is_test)
    if "design" not in origin:
        return rows
    site = table.site[is_test]
    block = deal_blocks(table.group[is_test], site, origin.get("fewest_rows", 1))
    return replace(rows, block=block, site=site if origin["design"] == "new-site" else None)


def deal_blocks(group: np.ndarray, site: np.ndarray, fewest_rows: int = 1) -> np.ndarray:
    """Deal each site's groups evenly into blocks, the same way for every seed and model.

    A small site fills only as many blocks as get `fewest_rows` groups each.
    """
    _, first_row, group_of_row = np.unique(group, return_index=True, return_inverse=True)
    block = np.empty(len(first_row), np.int64)
    for number, own in _by_site(site[first_row]):
        rng, filled = stream(0, "blocks", number), np.clip(len(own) // fewest_rows, 1, BLOCKS)
        block[own] = rng.permutation(BLOCKS)[rng.permutation(len(own)) % filled]
    return block[group_of_row]


def left_out_note(origin: TableOrigin, rows: int) -> str:
    return f"Left out {rows:,} of the rows, which {_LEFT_OUT[origin['design']]}." if rows else ""


def _by_site(site: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each site's number, and its places in `site`."""
    order = np.argsort(site, kind="stable")
    numbers, starts = np.unique(site[order], return_index=True)
    return zip(numbers.tolist(), np.split(order, starts[1:]), strict=False)


def _split_groups(
    table: Table, first_row: np.ndarray, rng: np.random.Generator, shares: Sequence[tuple[int, int]]
) -> np.ndarray:
    # Sites in a fixed order would tie the same small sites together under every seed.
    site_rank = rng.permutation(table.site.max() + 1)
    keys = [rng.permutation(len(first_row)), site_rank[table.site[first_row]]]
    if table.schema.task == "classification":
        keys.append(table.rows.target[first_row])
    order = np.lexsort(keys)
    part = np.full(len(order), TRAIN)
    for name, every in shares:
        order = order[part[order] == TRAIN]
        part[order[rng.integers(every) :: every]] = name
    return part
