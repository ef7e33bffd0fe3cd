"""Reading cells as dates: days since 1970, with the time of day as the fraction."""

import numpy as np
import pandas as pd

from fedtab.ingest.cells.parts import Part

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_SHORT_YEAR = rf"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?[ /-]?{_MONTH}[ /-]?\d\d"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|\d\d?\.?[ /-]?{_MONTH}[ /-]?\d{{4}}|{_MONTH} \d\d?,? \d{{4}}|{_SHORT_YEAR}"
)
_EIGHT_DIGITS = r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d(?::?\d\d)?))?"
_DATE = rf"(?i)^({_DAY})(?:(?:[T:]|,? )({_TIME}))?$"
_CLEAR_FORMS = ("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y")
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
YEARS_FROM = 1969  # as in POSIX


def looks_like_dates(counts: pd.Series) -> bool:
    """Whether most cells are dates. `counts` says how often each distinct cell occurs."""
    return bool(counts[counts.index.str.fullmatch(_DATE)].sum() > counts.sum() / 2)


def are_eight_digit_dates(numbers: np.ndarray) -> bool:
    """Whether all numbers are dates such as 20240131, from 1900 to 2099."""
    if not 1900_00_00 < np.fmin.reduce(numbers, initial=np.inf) < 2100_00_00:
        return False
    distinct = pd.Index(pd.unique(numbers)).dropna()
    if distinct.max() > 2100_00_00 or (distinct.to_numpy() % 1).any():
        return False
    return not np.isnan(_days(distinct.astype(int).astype(str), "%Y%m%d")).any()


def short_years(cells: pd.Index) -> set[int]:
    """The years that these distinct cells write with two digits."""
    days = cells[cells.str.fullmatch(_DATE)].str.replace(_DATE, r"\1", regex=True)
    return set(map(int, days[days.str.fullmatch(f"(?i)(?:{_SHORT_YEAR})")].str[-2:].unique()))


def dates_in(part: Part) -> np.ndarray:
    """Return float64 days, NaN for a gap. Refuse a cell that is no date, or may be two."""
    days, is_ambiguous = parse_dates(part)
    if is_ambiguous.any():
        cure = "Set `day_first: true` if the day comes first, or `day_first: false`."
        part.refuse(is_ambiguous, f"can be read as two dates. {cure}")
    if (is_invalid := np.isnan(days) & part.is_filled).any():
        part.refuse(
            is_invalid,
            "is not a date. Write dates such as 2024-01-31, or see the data set's `day_first`, or "
            "list it under `missing`, or list the column under `categorical` or `drop`."
            + part.other_words(is_invalid),
        )
    return days


def parse_dates(part: Part) -> tuple[np.ndarray, np.ndarray]:
    """Return the days, NaN for what is no date, and which cells may be two dates.

    Times with an offset are moved to UTC.
    """
    rows, found = pd.factorize(part.text())
    text = pd.Series(found, dtype=str).str.replace(_EIGHT_DIGITS, r"\1-\2-\3", regex=True)
    known = text.where(text.str.fullmatch(_DATE))
    codes, written = pd.factorize(known.str.replace(_DATE, r"\1", regex=True))
    readings = _readings(written, part.notation.years_from or YEARS_FROM)
    day_first, month_first = (np.append(days, np.nan)[codes] for days in readings)
    is_ambiguous = (np.abs(day_first - month_first) > 0) & (part.notation.day_first is None)
    if part.notation.day_first is None:
        days = np.fmax(day_first, month_first)
    else:
        days = day_first if part.notation.day_first else month_first
    codes, written = pd.factorize(known.str.replace(_DATE, r"\2", regex=True))
    days += np.append(_days("1970-01-01 " + written.str.upper(), "mixed"), np.nan)[codes]
    return np.append(days, np.nan)[rows], np.append(is_ambiguous, False)[rows]


def _readings(written: pd.Index, years_from: int) -> tuple[np.ndarray, np.ndarray]:
    """Parse with the day first, and with the month first. Unambiguous dates give equal results."""
    years = {f"{year % 100:02}": str(year) for year in range(years_from, years_from + 100)}
    is_short = written.str.fullmatch(f"(?i)(?:{_SHORT_YEAR})")
    pairs = zip(written, is_short, strict=True)
    words = pd.Index([day[:-2] + years[day[-2:]] if cut else day for day, cut in pairs], dtype=str)
    words = words.str.replace(r"([A-Za-z]{3})[A-Za-z]*", r"-\1-", regex=True)
    words = words.str.replace(r"[-/., ]+", "-", regex=True).str.lstrip("-")
    clear = _days(words, *_CLEAR_FORMS)
    day_first, month_first = _days(words, "%d-%m-%Y"), _days(words, "%m-%d-%Y")
    # Nobody writes the month first with points.
    month_first = np.where(written.str.contains(".", regex=False), day_first, month_first)
    return np.fmax(clear, day_first), np.fmax(clear, month_first)


def _days(words: pd.Index, *forms: str) -> np.ndarray:
    moments = (pd.to_datetime(words, format=form, errors="coerce", utc=True) for form in forms)
    return np.fmax.reduce([(moment - _EPOCH) / pd.Timedelta(days=1) for moment in moments])
