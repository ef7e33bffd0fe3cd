"""Reading cells as dates: days since 1970, with the time of day as the fraction."""

import numpy as np
import pandas as pd

from fedtab.ingest.cells.parts import Part

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_SHORT_YEAR = rf"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?[ -]{_MONTH}[ -]\d\d"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|\d\d?\.?[ -]{_MONTH}[ -]\d{{4}}|{_MONTH} \d\d?,? \d{{4}}|{_SHORT_YEAR}"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d(?::?\d\d)?))?"
_DATE = rf"(?i)^({_DAY})(?:(?:T|,? )({_TIME}))?$"
_CLEAR_FORMS = ("%Y-%m-%d", "%d-%b-%Y", "%d-%b-%y", "%b-%d-%Y")
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


def looks_like_dates(counts: pd.Series) -> bool:
    """Whether most cells are dates. `counts` says how often each distinct cell occurs."""
    return bool(counts[counts.index.str.fullmatch(_DATE)].sum() > counts.sum() / 2)


def has_short_years(counts: pd.Series) -> bool:
    return bool(counts.index.str.fullmatch(rf"(?i)({_SHORT_YEAR})([ ,].*)?").any())


def dates_in(part: Part) -> np.ndarray:
    """Return float64 days, NaN for a gap. Times with an offset are moved to UTC."""
    text = part.text()
    known = text.where(text.str.fullmatch(_DATE))
    codes, written = pd.factorize(known.str.replace(_DATE, r"\1", regex=True))
    day_first, month_first = (np.append(days, np.nan)[codes] for days in _readings(written))
    if part.notation.day_first is None:
        if (differ := np.abs(day_first - month_first) > 0).any():
            cure = "Set `day_first: true` if the day comes first, or `day_first: false`."
            part.refuse(differ, f"can be read as two dates. {cure}")
        days = np.fmax(day_first, month_first)
    else:
        days = day_first if part.notation.day_first else month_first
    codes, written = pd.factorize(known.str.replace(_DATE, r"\2", regex=True))
    days += np.append(_days("1970-01-01 " + written.str.upper(), "mixed"), np.nan)[codes]
    if (is_invalid := np.isnan(days) & part.is_filled).any():
        part.refuse(
            is_invalid,
            "is not a date. Write dates such as 2024-01-31, or see the data set's `day_first`, or "
            "list it under `missing`, or list the column under `categorical` or `drop`.",
        )
    return days


def _readings(written: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Parse with the day first, and with the month first. Unambiguous dates give equal results."""
    words = written.str.replace(r"[-/., ]+", "-", regex=True)
    words = words.str.replace(r"([A-Za-z]{3})[A-Za-z]+", r"\1", regex=True)
    clear = _days(words, *_CLEAR_FORMS)
    day_first = _days(words, "%d-%m-%Y", "%d-%m-%y")
    month_first = _days(words, "%m-%d-%Y", "%m-%d-%y")
    # Nobody writes the month first with points.
    month_first = np.where(written.str.contains(".", regex=False), day_first, month_first)
    return np.fmax(clear, day_first), np.fmax(clear, month_first)


def _days(words: pd.Index, *forms: str) -> np.ndarray:
    moments = (pd.to_datetime(words, format=form, errors="coerce", utc=True) for form in forms)
    return np.fmax.reduce([(moment - _EPOCH) / pd.Timedelta(days=1) for moment in moments])
