"""Guesses at what labels mean: which class is the positive one, and which labels are the same."""

import difflib
import re
from collections.abc import Collection, Mapping

from fedtab.ingest.cells.categories import YES_NO, is_yes_no, number_of
from fedtab.ingest.names import fold, name_key

_POLES = {
    **YES_NO,
    **dict.fromkeys(["positive", "pos", "present", "sick", "ill", "disease", "malignant"], 1),
    **dict.fromkeys(["negative", "neg", "absent", "healthy", "normal", "benign", "none"], 0),
    **dict.fromkeys(["ja", "oui", "si", "sí"], 1),
    **dict.fromkeys(["nein", "nee", "non"], 0),
}
_NEGATED = re.compile(r"(no|not|non)[ _-]|<")

Labels = Mapping[str, int]  # rows by label


def positive_class(classes: Labels) -> tuple[str, str]:
    """Choose the positive one of two classes, and say why."""
    if ordered := _negative_then_positive(classes):
        return ordered[1], "by its name"
    return min(reversed(list(classes)), key=classes.__getitem__), "as the rarer class"


def unmatched_labels(own: Collection[str], usual: Collection[str]) -> list[str]:
    """The labels that the reader will not merge with a usual one."""
    if is_yes_no([*own, *usual]):
        return []
    known = set(map(_as_read, usual))
    return [label for label in own if _as_read(label) not in known]


def are_one_label(one: str, other: str) -> bool:
    """Whether the reader will merge them."""
    poles = [YES_NO.get(fold(label)) for label in (one, other)]
    is_one_answer = is_yes_no([one, other]) and poles[0] == poles[1] is not None
    return is_one_answer or _as_read(one) == _as_read(other)


def translation(own: Labels, usual: Labels) -> tuple[dict[str, str], str]:
    """Guess the usual label for some of a site's `own` labels, and name the guess's basis."""
    odd, absent = unmatched_labels(own, usual), unmatched_labels(usual, own)
    if _are_shifted(own, usual):
        return dict(zip(sorted(own, key=float), sorted(usual, key=float), strict=True)), "order"
    if (poles := _negative_then_positive(usual)) and (sides := _sides(own)):
        return {label: poles[sides[label]] for label in odd}, "meaning"
    if alike := {label: match for label in odd if (match := _spelt_alike(label, absent))}:
        return alike, "spelling"
    if len(odd) == len(own) == len(usual) > 1:
        pairs = zip(*(sorted(each, key=each.__getitem__) for each in (own, usual)), strict=True)
        return dict(pairs), "frequency alone"
    return {}, ""


def are_numbers(labels: Collection[str]) -> bool:
    return all(number_of(label) is not None for label in labels)


def _as_read(label: str) -> object:
    number = number_of(label)
    return number if number is not None else fold(label) if len(label) > 1 else label


def _are_shifted(own: Labels, usual: Labels) -> bool:
    """As when one file counts from 0 and another from 1."""
    if not (len(own) == len(usual) > 1 and are_numbers([*own, *usual])):
        return False
    pairs = zip(*(sorted(map(float, each)) for each in (own, usual)), strict=True)
    return len({one - other for one, other in pairs}) == 1


def _pole(label: str) -> int | None:
    return 0 if _NEGATED.match(fold(label)) else _POLES.get(fold(label))


def _negative_then_positive(labels: Collection[str]) -> list[str] | None:
    if len(labels) != 2:
        return None
    if are_numbers(labels):
        return sorted(labels, key=float)
    ranks = {label: 0.5 if (pole := _pole(label)) is None else pole for label in labels}
    return sorted(labels, key=ranks.__getitem__) if len(set(ranks.values())) == 2 else None


def _sides(labels: Collection[str]) -> dict[str, int] | None:
    """0 or 1 for each label. Of several grades, all above zero are positive."""
    if ordered := _negative_then_positive(labels):
        return {label: side for side, label in enumerate(ordered)}
    if are_numbers(labels):
        return {label: int(float(label) > 0) for label in labels}
    sides = {label: pole for label in labels if (pole := _pole(label)) is not None}
    return sides if len(sides) == len(labels) else None


def _spelt_alike(label: str, others: Collection[str]) -> str | None:
    key = name_key(label)
    digits = re.findall(r"\d+", key)
    keys = {name_key(o): o for o in others if re.findall(r"\d+", name_key(o)) == digits}
    shortened = [other for other in keys if other.startswith(key) or key.startswith(other)]
    close = shortened if len(shortened) == 1 else difflib.get_close_matches(key, keys, 1, 0.85)
    return keys[close[0]] if close else None
