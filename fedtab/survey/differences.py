"""Where the sites' files differ: in their column names, or in a column's type, labels or scale."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from fedtab.ingest.names import match_names, name_key
from fedtab.survey.findings import Finding, Setting, names, quoted, some
from fedtab.survey.labels import are_numbers, translation, unmatched_labels
from fedtab.survey.profiles import File, Profile

LIKELY = 1.0  # of the 3 points that name, place and values can give
MOST_PAIRS = 10_000
KINDS = {"number": "numbers", "date": "dates", "yes/no": "yes or no", "category": "words"}
MANY_VALUES = 10
OTHER_SCALE = 1.5  # the ratio of two medians
MOST_CANDIDATES = 30

BySite = Mapping[str, Profile]


def usual_file(files: Sequence[File], target: str) -> File:
    """Of those with the target, the one whose column names most others share."""
    uses = Counter(name_key(name) for file in files for name in file.columns)
    return max(
        (file for file in files if target in file.columns),
        key=lambda file: sum(uses[name_key(name)] - 1 for name in file.columns),
    )


def align(files: Sequence[File], target: str) -> tuple[list[File], list[Finding]]:
    """Return the files with their columns renamed as suggested, and the findings that say so."""
    usual = usual_file(files, target)
    known = dict.fromkeys(usual.columns)
    aligned, respelt = [], []
    findings: list[Finding] = []
    for file in files:
        if certain := match_names(file.columns, known):
            respelt.append(file.site)
        file = _renamed(file, certain)
        guessed = {} if file.layout["format"] == "libsvm" else _guess_names(file, usual, target)
        findings += _name_findings(file, usual, guessed, target)
        aligned.append(_renamed(file, guessed))
        known |= dict.fromkeys(aligned[-1].columns)
    if respelt:
        text = f"Column names that differ only in case or spaces are matched, at {some(respelt)}."
        findings.append(Finding(text))
    return aligned, findings


def _renamed(file: File, names: dict[str, str]) -> File:
    return replace(file, columns={names.get(n, n): column for n, column in file.columns.items()})


def _name_findings(
    file: File, usual: File, guessed: dict[str, str], target: str
) -> Iterator[Finding]:
    if guessed:
        pairs = some(f"{quoted(old)} for {quoted(new)}" for old, new in guessed.items())
        yield Finding(
            f"{file.site} seems to name columns differently from {usual.site}: {pairs}. "
            "Check the suggested `rename`.",
            [
                Setting(("sites", file.site, "rename", old), new, is_suggested=True)
                for old, new in guessed.items()
            ],
            is_urgent=True,
        )
    if target not in (*file.columns, *guessed.values()):
        yield Finding(
            f"{file.site} has no column {quoted(target)}. Name it with `rename` under `sites`, or "
            "move the file out of the folder.",
            is_urgent=True,
        )


def _guess_names(file: File, usual: File, target: str) -> dict[str, str]:
    """Pair the columns that only one of the files has, the likeliest first."""
    own, others = list(file.columns), list(usual.columns)
    extra = {name: place for place, name in enumerate(own) if name not in usual.columns}
    lacking = {name: place for place, name in enumerate(others) if name not in file.columns}
    if len(extra) * len(lacking) > MOST_PAIRS:
        lacking = {name: place for name, place in lacking.items() if name == target}
    scores = {}
    for old, new in product(extra, lacking):
        # Counted from either end, so that one column more or less doesn't shift the others.
        is_in_place = extra[old] - lacking[new] in (0, len(own) - len(others))
        values = _value_likeness(file.columns[old], usual.columns[new])
        score = _name_likeness(old, new) + 0.5 * is_in_place + values
        scores[old, new] = score + 0.5 * (new == target)  # which every site must have
    guessed: dict[str, str] = {}
    for old, new in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[old, new] >= LIKELY and old not in guessed and new not in guessed.values():
            guessed[old] = new
    return {old: guessed[old] for old in extra if old in guessed}


def _name_likeness(one: str, other: str) -> float:
    """From 0 to 1.5. Unrelated names share some letters too."""
    ratio = difflib.SequenceMatcher(None, name_key(one), name_key(other)).ratio()
    return 1.5 * ratio if ratio >= 0.5 else 0


def _value_likeness(one: Profile, other: Profile) -> float:
    """From 0 to 1, by the values."""
    if not (one.filled and other.filled):
        return 0.5
    floor = 0.5 * (one.distinct == other.distinct and bool(one.labels))
    if one.quantiles is not None and other.quantiles is not None:
        size = (np.abs(one.quantiles) + np.abs(other.quantiles)).sum()
        return max(floor, 1 - 2 * np.abs(one.quantiles - other.quantiles).sum() / (size or 1))
    if one.labels and other.labels:
        odd = len(unmatched_labels(one.labels, other.labels)) + len(
            unmatched_labels(other.labels, one.labels)
        )
        return max(floor, 1 - odd / (one.distinct + other.distinct))
    return 0.5 * (one.kind == other.kind and not one.labels and not other.labels)


def disagreements(name: str, sites: BySite, is_class: bool = False) -> Iterator[Finding]:
    sites = {site: column for site, column in sites.items() if column.filled}
    if len(sites) < 2:
        return
    reference = usual_site(sites)
    usual = sites[reference]
    for site, own in sites.items():
        where = f"{quoted(name)} at {site}"
        keys = ("sites", site, "values", name)
        if own.labels and usual.labels and (is_class or not _are_amounts(own, usual)):
            if unmatched_labels(own.labels, usual.labels):
                yield from _other_labels(where, keys, own, usual, reference, is_class)
        elif own.kind != usual.kind:
            if {own.kind, usual.kind} != {"yes/no", "category"}:
                shown = f", such as {names(own.examples)}" * bool(own.examples)
                yield Finding(
                    f"{where} holds {KINDS[own.kind]}{shown}, but at "
                    f"{reference} {KINDS[usual.kind]}. Translate them under `values`, or drop it.",
                    [Setting(("drop",), name, "differs in type between sites", True, True)],
                    is_urgent=True,
                )
        elif own.kind == "number":
            yield from _other_scale(where, keys, own, usual, reference)


def usual_site(sites: BySite) -> str:
    """The site that most others agree with on this column; of several, the one with most rows."""
    kinds = Counter(column.kind for column in sites.values())
    largest = sorted(sites, key=lambda site: -sites[site].filled)[:MOST_CANDIDATES]

    def support(site: str) -> tuple[bool, int, int]:
        own = sites[site]
        alike = sum(_agree(own, other) for other in sites.values())
        return own.distinct > 1, alike, kinds[own.kind]

    return max(largest, key=support)


def _agree(one: Profile, other: Profile) -> bool:
    if one.labels and other.labels and not _are_amounts(one, other):
        return not (
            unmatched_labels(one.labels, other.labels) or unmatched_labels(other.labels, one.labels)
        )
    return one.kind == other.kind and not _scales_differ(one, other)


def _are_amounts(one: Profile, other: Profile) -> bool:
    return one.kind == other.kind == "number" and max(one.distinct, other.distinct) > MANY_VALUES


def _other_labels(
    where: str, keys: tuple[str, ...], own: Profile, usual: Profile, reference: str, is_class: bool
) -> Iterator[Finding]:
    meant, basis = translation(own.labels, usual.labels)
    odd = unmatched_labels(own.labels, usual.labels)
    is_mixed = are_numbers(own.labels) != are_numbers(usual.labels)
    if not is_class:
        # Sites may well have categories and counts of their own.
        if are_numbers([*own.labels, *usual.labels]) and basis != "order":
            return
        if not (meant or is_mixed or 1 < len(odd) == own.distinct):
            return
    cure = "Check the suggested `values`" if meant else "If they mean the same, see `values`"
    yield Finding(
        f"{where} has {names(own.labels)}, but at {reference} {names(usual.labels)}. {cure}.",
        [Setting((*keys, o), new, f"guessed by {basis}", False, True) for o, new in meant.items()],
        is_urgent=bool(meant) or is_mixed or (is_class and usual.distinct == 2),
    )


def _other_scale(
    where: str, keys: tuple[str, ...], own: Profile, usual: Profile, reference: str
) -> Iterator[Finding]:
    if own.quantiles is None or usual.quantiles is None:
        return
    typical, expected = own.quantiles[2], usual.quantiles[2]
    # The usual site may use the same code for some of its gaps, so that the ranges overlap.
    is_stuck = own.distinct == 1 and own.filled > MANY_VALUES and _are_amounts(own, usual)
    if not (_scales_differ(own, usual) or (is_stuck and typical != expected)):
        return
    if own.distinct == 1:
        yield Finding(
            f"{where} is always {typical:.6g}, but at {reference} typically {expected:.6g}. "
            "If that stands for a missing value, take the suggested `values`.",
            [Setting((*keys, f"{typical:.15g}"), None, "a missing value?", is_suggested=True)],
            is_urgent=True,
        )
    else:
        yield Finding(
            f"{where} is on another scale: typically {typical:.6g}, but at {reference} "
            f"{expected:.6g}. If the units differ, convert them in the file.",
            is_urgent=True,
        )


def _scales_differ(one: Profile, other: Profile) -> bool:
    """Whether the medians are far apart and the 10% to 90% ranges do not overlap."""
    if one.quantiles is None or other.quantiles is None:
        return False
    lower, upper = sorted((one.quantiles, other.quantiles), key=lambda each: each[2])
    small, large = sorted((abs(lower[2]), abs(upper[2])))
    is_far = large > OTHER_SCALE * small or lower[2] < 0 < upper[2]
    return bool(lower[3] < upper[1] and is_far)
