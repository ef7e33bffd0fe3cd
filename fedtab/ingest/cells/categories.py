"""Reading cells as categories."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from fedtab.ingest.names import fold

_WHOLE = re.compile(r"\+?(-?(0|[1-9]\d*))([.,]00?)?")
YES_NO = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0"), 1),
    **dict.fromkeys(("no", "n", "false", "0", "0.0"), 0),
}

Categories = tuple[np.ndarray, tuple[str, ...]]  # each row's index, -1 for a gap; the names


def to_categories(text: pd.Series) -> Categories:
    """Encode text as categories. Their names are sorted, by value if they are all numbers."""
    codes, found = pd.factorize(text)
    names = found.tolist()
    if all(number_of(name) is not None for name in names):
        # A spreadsheet may write one class as 1 and as 1.0. Codes such as 01 stay as written.
        names = [name.removesuffix(".0") for name in names]
        ordered = sorted(set(names), key=lambda name: (float(name), name))
    else:
        ordered = sorted(set(names))
    return _recoded(codes, names, ordered)


def is_yes_no(names: Sequence[str]) -> bool:
    return all(fold(name) in YES_NO for name in names) and any(map(str.isalpha, names))


def merge_spellings(codes: np.ndarray, names: Sequence[str]) -> Categories:
    """Merge spellings such as Home and home, yes and true, or 1 and 1.00 into the plainest.

    How often each occurs plays no part, as that would let the test rows outvote the others.
    """
    answers = [YES_NO[fold(name)] for name in names] if is_yes_no(names) else []
    are_answers = len(set(answers)) == 2 < len(names)
    keys: Sequence[object] = answers if are_answers else [*map(_spelling_key, names)]
    pairs = sorted(zip(keys, names, strict=True), key=lambda pair: _plainness(pair[1]))
    plainest = dict(pairs)
    merged = [plainest[key] for key in keys]
    kept = [name for name, own in zip(names, merged, strict=True) if name == own]
    return _recoded(codes, merged, [plainest[0], plainest[1]] if are_answers else kept)


def find_categories(words: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """Each word's index in `names`, allowing other spellings. -1 if none or several match."""
    keys: list[Callable[[str], object]] = [str, fold, number_of]
    if all(fold(name) in YES_NO for name in names):
        keys.append(lambda word: YES_NO.get(fold(word)))
    places = np.full(len(words), -1)
    for key in keys:
        known: dict[object, int] = {None: -1}
        for place, name in enumerate(names):
            known[key(name)] = -1 if key(name) in known else place
        for lost in np.flatnonzero(places < 0).tolist():
            places[lost] = known.get(key(words[lost]), -1)
    return places


def number_of(word: str) -> float | None:
    try:
        number = float(word)
    except ValueError:
        return None
    return None if "_" in word or math.isnan(number) else number  # Python reads 1_000 too


def _plainness(name: str) -> tuple[object, ...]:
    """Rank yes above true, short above long, and small letters above capitals."""
    word = name.lower()
    is_normal = unicodedata.is_normalized("NFKC", name)
    return word in ("yes", "no"), word in ("true", "false"), is_normal, -len(name), name


def _spelling_key(name: str) -> str:
    if whole := _WHOLE.fullmatch(name):
        return whole[1]
    # Short codes may differ by their case alone, as the genotypes Aa and aa do.
    return fold(name) if len(name) > 2 or name.lower() == "no" else name


def _recoded(codes: np.ndarray, names: Sequence[str], ordered: Sequence[str]) -> Categories:
    place = {name: index for index, name in enumerate(ordered)}
    return np.array([*(place[name] for name in names), -1])[codes], tuple(ordered)
