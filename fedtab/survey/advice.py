"""What a reviewer would ask of a study on this table, and the settings that answer it."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from fedtab.ingest.names import name_key
from fedtab.survey.findings import flow, names, quoted
from fedtab.survey.profiles import Profile
from fedtab.survey.survey import Survey

RARE_SHARE = 0.2  # below it, the most likely class is seldom the rarer one
YEARS = (1900, 2100)
SKEW_OF_WEIGHTS = 4  # their high values over their median; no body weight varies so much
_YEAR = re.compile(r"year|yr|jahr|annee|anno")
_BIRTH = re.compile(r"birth|born|dob|yob|geb")
_WEIGHT = re.compile(r"weight|wgt|^wt|wt$")
_OF_SURVEY = re.compile(r"sampl|survey|^pw")
_PERSON = re.compile(r"sex|gender|race|ethnicity|(?i:age)([A-Z_ .-].*)?")


def rare_share(survey: Survey) -> float | None:
    """The share of the rarer of two classes, if a model would need a threshold to flag it."""
    if "positive" not in survey.entry:
        return None
    counts = np.bincount(survey.table.rows.target) if survey.table else [*survey.classes.values()]
    return share if (share := float(min(counts) / sum(counts))) < RARE_SHARE else None


def further_questions(survey: Survey, has_sites: bool) -> Iterator[str]:
    """Each sentence gives the keys to add to the data set."""
    entry = survey.entry
    files = [file for file in survey.files if entry["target"] in file.columns]
    roles = [entry.get(key) for key in ("target", "client_column", "group_column", "id_column")]
    everywhere = (name for name in files[0].columns if all(name in f.columns for f in files))
    columns = {n: [file.columns[n] for file in files] for n in everywhere if n not in roles}
    times = [name for name, parts in columns.items() if _is_time(name, parts)]
    if times := sorted(times, key=lambda name: _unfitness(columns[name])):
        yield (
            f"To test on the latest rows, add `split: time` and `time_column: {flow(times[0])}`."
            + f" Or take the time from {names(times[1:], 3)}." * (len(times) > 1)
        )
        if group := entry.get("group_column"):
            yield f"For that, no id in {quoted(group)} may be used again for another case later."
    if has_sites and "id_column" not in entry:
        yield "To test on sites that took no part in training, add `split: new-site`."
    if weight := next((name for name, parts in columns.items() if _is_weight(name, parts)), None):
        yield (
            f"If {quoted(weight)} says how many cases a row stands for, add "
            f"`weight_column: {flow(weight)}`. Otherwise it is used as a feature."
        )
    if traits := [n for n in columns if _PERSON.fullmatch(n) or _PERSON.fullmatch(n.lower())]:
        yield f"For the scores of each group of people, add `subgroups: {flow(traits[:4])}`."


def _is_time(name: str, parts: Sequence[Profile]) -> bool:
    if sum(part.distinct for part in parts) < 2 or _BIRTH.search(name_key(name)):
        return False
    if all(part.kind == "date" for part in parts):
        return True
    levels = [level for part in parts if part.quantiles is not None for level in part.quantiles]
    are_years = all(p.is_whole for p in parts) and all(YEARS[0] <= x <= YEARS[1] for x in levels)
    return are_years and bool(_YEAR.search(name_key(name)) and levels)


def _unfitness(parts: Sequence[Profile]) -> tuple[int, bool, int]:
    """A row's own time has no gaps, and spans fewer years than, say, a car's year of make."""
    is_year = parts[0].kind != "date"
    return -sum(part.filled for part in parts), is_year, is_year * max(p.distinct for p in parts)


def _is_weight(name: str, parts: Sequence[Profile]) -> bool:
    levels = [part.quantiles for part in parts if part.kind == "number"]
    if not _WEIGHT.search(key := name_key(name)) or len(levels) < len(parts):
        return False
    known = [own for own in levels if own is not None]
    is_skewed = any(own[3] > SKEW_OF_WEIGHTS * own[2] > 0 for own in known)
    return all(own[0] >= 0 for own in known) and bool(is_skewed or _OF_SURVEY.search(key))
