"""The time column, and where `split: time` cuts it.

A group counts once, at the time of its first row. Real sites give only counts by round periods, and
all get the same cuts: with its own, one site would train on the time that another is tested on.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
from typing_extensions import TypedDict  # pydantic checks it, and needs this one on Python 3.11

from fedtab.data.split import TEST_EVERY, VALID_EVERY
from fedtab.data.table import Periods
from fedtab.errors import FedtabError
from fedtab.ingest.cells.parts import Part
from fedtab.ingest.columns import TypedColumn, infer_type, text_of

MOST_PERIODS = 200  # that a site counts
COUNTED_SHARE = 0.9  # of a site's groups, which must lie in periods that may be told
VALID_SHARES = (0.05, 1 / 3)  # of the earlier groups, within which whole periods are taken
USUAL_TEST_SHARES = (0.1, 0.35)


class PeriodCounts(TypedDict):
    """A site's groups by periods of one width. Those with too few groups are left out."""

    is_date: bool
    width: float
    starts: list[float]
    counts: list[int]


def read_times(name: str, parts: Sequence[Part]) -> TypedColumn:
    """Dates, months such as 2024-01, or any numbers that grow with time, such as years."""
    column = infer_type(name, parts)
    if column.categories and text_of(parts).str.fullmatch(r"\d{4}-\d\d").all():
        column = infer_type(name, [replace(part, cells=part.text() + "-01") for part in parts])
    if column.problem:
        raise FedtabError(column.problem)
    if column.categories is not None:
        raise FedtabError(
            f"`time_column`: '{name}' holds words. It takes dates, or numbers such as years. "
            "Translate the words under `values`."
        )
    return column


def choose_periods(name: str, times: np.ndarray, is_date: bool) -> tuple[Periods, list[str]]:
    """The cuts and their warnings, from each group's time."""
    if is_date and np.ptp(times) > MOST_PERIODS:
        times = np.floor(times)  # so that a day is not cut in two
    edges, counts = np.unique(times, return_counts=True)
    return _cut(name, edges, counts.cumsum() - counts, len(times), is_date)


def straddling_warnings(name: str, times: np.ndarray, group: np.ndarray, start: float) -> list[str]:
    """name: of the group column. start: of the test period."""
    is_late = times >= start
    if not (lost := int((is_late & np.isin(group, group[~is_late])).sum())):
        return []
    return [
        f"`split: time` leaves out {lost:,} of the {int(is_late.sum()):,} rows in the test period, "
        f"as their '{name}' also has earlier rows. If these ids are used again for other cases, "
        "make them unique, or `drop` the column instead of grouping by it."
    ]


def count_periods(times: np.ndarray, is_date: bool, fewest_rows: int) -> PeriodCounts:
    """In the narrowest round periods that hold most groups, in counts of `fewest_rows` or more."""
    least = max(np.ptp(times) / MOST_PERIODS, 1 if is_date or not (times % 1).any() else 1e-6)
    power = math.floor(math.log10(least))
    widths = (step * 10.0**exponent for exponent in range(power, power + 5) for step in (1, 2, 5))
    for width in (width for width in widths if width >= least):
        places, counts = np.unique(np.floor(np.round(times / width, 6)), return_counts=True)
        is_told = counts >= fewest_rows
        if counts[is_told].sum() >= COUNTED_SHARE * len(times):
            break
    starts = np.round(places[is_told] * width, 9).tolist()
    return PeriodCounts(
        is_date=is_date, width=width, starts=starts, counts=counts[is_told].tolist()
    )


def agree_on_periods(name: str, sites: Sequence[PeriodCounts]) -> tuple[Periods, list[str]]:
    """The same from the sites' counts. Within a period, groups are taken to be spread evenly."""
    if len({own["is_date"] for own in sites}) > 1:
        raise FedtabError(
            f"`time_column`: '{name}' holds dates at one site, and numbers at another."
        )
    edges = np.unique([start for own in sites for start in own["starts"]])
    before = np.zeros(len(edges))
    for own in sites:
        before += ((edges[:, None] - own["starts"]) / own["width"]).clip(0, 1) @ own["counts"]
    return _cut(name, edges, before, sum(sum(own["counts"]) for own in sites), sites[0]["is_date"])


def _cut(
    name: str, edges: np.ndarray, before: np.ndarray, total: int, is_date: bool
) -> tuple[Periods, list[str]]:
    """before: how many groups are earlier than each of the ascending edges."""
    if len(edges) < 2:
        raise FedtabError(
            f"`time_column`: '{name}' leaves no later rows to test on. It needs two values or "
            "more; with a `group_column`, among the groups' first rows."
        )
    test = 1 + int(np.abs(1 - before[1:] / total - 1 / TEST_EVERY).argmin())
    shares = 1 - before[:test] / before[test]
    valid = int(np.where(shares < VALID_SHARES[0], np.inf, abs(shares - 1 / VALID_EVERY)).argmin())
    recent = float(shares[valid])
    periods = Periods(
        valid_from=float(edges[valid]),
        valid_share=1 / VALID_EVERY / recent if recent > VALID_SHARES[1] else 1.0,
        test_from=float(edges[test]),
        test_from_text=_written(float(edges[test]), is_date),
    )
    share = 1 - before[test] / total
    warning = (
        f"About {share:.0%} of the rows are test rows, and not a fifth, because rows with the same "
        f"'{name}' stay together."
    )
    return periods, [] if USUAL_TEST_SHARES[0] <= share <= USUAL_TEST_SHARES[1] else [warning]


def _written(time: float, is_date: bool) -> str:
    if not is_date:
        return f"{time:.12g}"
    moment = datetime(1970, 1, 1) + timedelta(seconds=round(time * 86_400))
    return moment.isoformat(" ").removesuffix(" 00:00:00")
