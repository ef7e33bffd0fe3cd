"""Marks for a gap: odd words among numbers or dates, and numeric codes, in any column."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from fedtab.ingest.cells.categories import YES_NO, number_of
from fedtab.ingest.names import fold
from fedtab.ingest.outliers import REPEATS
from fedtab.survey.findings import Finding, Setting, names, quoted
from fedtab.survey.profiles import MOST_STRAYS, Profile

FEW_ROWS = 0.1  # of a column; more cells with digits are its way of writing, and no slips
MOST_NAMED = 20
# These are no classes, even if no other column has them.
USUAL_MARKS = {"unknown", "unk", "missing", "not known", "not recorded", "n/a", "na", "nr", "."}
# These mean something among words, whatever they stand for among numbers.
MEANINGFUL = {*YES_NO, "none", "negative", "positive", "normal", "low", "high", "other"}

Columns = Mapping[str, Collection[Profile]]  # each column's profile in every file that has it


def gap_findings(columns: Columns, target: str, has_classes: bool) -> Iterator[Finding]:
    """Suggest the gaps that each column shows itself, and then the same marks in the others."""
    settled: dict[str, set[str]] = {name: set() for name in columns}
    marks = set()
    for name, parts in columns.items():
        for part in () if name == target and has_classes else parts:
            if cells := odd_cells(part):
                yield Finding(part.problem or "", replacing(name, cells), is_urgent=True)
                settled[name] |= {*cells}
                marks |= {_key(cell) for cell in cells if not _has_digits(cell)}
        if codes := _unique(code for part in parts for code in part.codes):
            yield _suggestion(name, codes, "apart from its other values, like a code for a gap")
            settled[name] |= {*codes}
            marks |= {*map(_key, codes)}
    for name, parts in columns.items():
        sought = (marks | USUAL_MARKS if name == target else marks) - MEANINGFUL
        words = _unique(word for part in parts for word in part.words if word not in settled[name])
        found = [word for word in words if _key(word) in sought]
        rest = [word for word in words if word not in found]
        is_labelled = any(part.kind in ("category", "yes/no") for part in parts)
        if is_labelled:
            found = [word for word in found if _is_foreign(word, rest, name == target)]
        if found:
            where = "in another column" if marks & {*map(_key, found)} else "in many tables"
            yield _suggestion(name, found, f"which marks a gap {where}")


def odd_cells(column: Profile) -> dict[str, str | None]:
    """What to read for each cell that keeps a column from being read, if they are few enough."""
    cells = {cell: _as_number(cell) for cell in column.strays}
    slips = [column.words[cell] for cell, new in cells.items() if _has_digits(cell) and not new]
    if column.labels and max(slips, default=0) >= REPEATS:
        return {}  # a step of a short scale, as 3+ is after 0, 1 and 2
    return cells if len(cells) <= MOST_STRAYS and sum(slips) <= FEW_ROWS * column.filled else {}


def replacing(name: str, cells: Mapping[str, str | None]) -> list[Setting]:
    return [
        Setting(("values", name, old), new, "a slip?" if new else "a missing value?", False, True)
        for old, new in cells.items()
    ]


def _suggestion(name: str, cells: list[str], why: str) -> Finding:
    return Finding(
        f"{quoted(name)} has {names(cells, MOST_NAMED)}, {why}. If it is no real value, take the "
        "suggested `values`.",
        replacing(name, dict.fromkeys(cells)),
        is_urgent=True,
    )


def _is_foreign(word: str, others: Collection[str], is_target: bool) -> bool:
    """Whether a mark is no label like the `others`, as - is by +, M by F or ND among states."""
    if len(others) < 1 + is_target or (word == "-" and "+" in others):
        return False
    if len(word) == 1 and word.isalpha() and any(len(other) == 1 for other in others):
        return False
    are_codes = all(re.fullmatch("[A-Z]{2}", each) for each in (word, *others))
    return not (are_codes and len(others) > 3)


def _as_number(cell: str) -> str | None:
    """A number with the other decimal sign."""
    return cell.replace(",", ".") if re.fullmatch(r"-?\d+[.,]\d\d?", cell) else None


def _key(word: str) -> str:
    number = number_of(word)
    return fold(word) if number is None else f"{number:.15g}"


def _has_digits(word: str) -> bool:
    """Those of a workbook's error, as in #DIV/0!, do not count."""
    return any(map(str.isdigit, word)) and not word.startswith("#")


def _unique(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))
