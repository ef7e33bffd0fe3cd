"""Matching names that are spelt differently, and what a file's name says about it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".data", ".dat"), "text"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".libsvm", ".svm"), "libsvm"),
    ".dta": "stata",
    **dict.fromkeys((".sav", ".zsav", ".por"), "spss"),
    **dict.fromkeys((".sas7bdat", ".xpt"), "sas"),
    ".arff": "arff",
}
# In a folder, such files count only if there are no others, which are often their exports.
ORIGINALS = ("stata", "spss", "sas", "arff")
SPACES = "spaces"  # the `separator` of columns that are aligned with any number of them


def fold(word: str) -> str:
    """Normalise letter case, repeated spaces, and Unicode's several ways to write one letter."""
    return " ".join(unicodedata.normalize("NFKC", word).replace("’", "'").casefold().split())


def name_key(name: str) -> str:
    """`Blood pressure`, `blood_pressure` and `BloodPressure` have one key."""
    return re.sub(r"[ _-]", "", fold(name))


def match_names(found: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """Map found names to wanted names that are spelt differently, if the match is unique."""
    found, wanted = set(found), set(wanted)
    by_key: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for name in found ^ wanted:
        by_key[name_key(name)][name in wanted].append(name)
    return {old[0]: new[0] for old, new in by_key.values() if len(old) == len(new) == 1}


def format_of(path: PurePath) -> str | None:
    return FORMATS.get(PurePath(path.name.removesuffix(".gz")).suffix.lower())


def site_name(path: PurePath) -> str:
    """The file's name without the endings that give its format."""
    name = path.name.removesuffix(".gz")
    return unicodedata.normalize("NFC", PurePath(name).stem if format_of(path) else name).strip()
