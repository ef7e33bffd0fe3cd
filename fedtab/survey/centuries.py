"""Which hundred years a column's two-digit years stand for. Today's date plays no part."""

import re
from collections.abc import Collection, Iterator

from fedtab.ingest.cells.dates import YEARS_FROM
from fedtab.survey.findings import Finding, Setting, quoted
from fedtab.survey.profiles import Profile

LATEST_LIKELY = 2035
_BIRTH = re.compile(r"(?i)birth|born|dob|geb|naiss|nac")


def century_findings(name: str, parts: Collection[Profile]) -> Iterator[Finding]:
    """Suggest `years_from` if the usual reading tears the years apart, or puts them far ahead."""
    years = sorted({year for part in parts for year in part.short_years})
    if not years:
        return
    # On a circle of a hundred years, the dates begin after the longest stretch without any.
    steps = [(year - years[place - 1] - 1) % 100 + 1 for place, year in enumerate(years)]
    step, first = max(zip(steps, years, strict=True))
    usual = [YEARS_FROM + (year - YEARS_FROM) % 100 for year in years]
    is_torn = max(usual) - min(usual) > 100 - step and max(usual) > LATEST_LIKELY
    is_ahead = (max(usual) if _BIRTH.search(name) else min(usual)) > LATEST_LIKELY
    if is_torn or is_ahead:
        # Half of that stretch is left on either side, for rows that are yet to come.
        start = max(1900, 1900 + first - step // 2)
        meant = [start + (year - start) % 100 for year in years]
        yield Finding(
            f"{quoted(name)} has years of two digits, which would be read as {min(usual)} to "
            f"{max(usual)}. Take the suggested `years_from` if they are {min(meant)} to "
            f"{max(meant)}.",
            [Setting(("years_from", name), start, f"{start} to {start + 99}", is_suggested=True)],
            is_urgent=True,
        )
