"""Phrases that tables, figures and the page share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from fedtab.report.results.selection import STATUS_WORDS, Run, Selection
from fedtab.runs.record import LEARNED_NOTHING

VARIANT_MARK = "‡"
NOTHING_MARK = "∅"
ARROWS_NOTE = "↑ means that higher is better, and ↓ that lower is better."
COMPUTED_MARK = "(computed)"
COMPUTED_NOTE = (
    f"{COMPUTED_MARK}: these bytes are computed, not counted, because the XGBoost library uses its "
    "own communication layer to sum the histograms."
)
PERSONAL_NOTE = (
    "In a personal score, each client's own model predicts that client's test rows. It can't be "
    "ranked against a global score: a client with only one class is always right if it predicts "
    "that class."
)


def one_line(text: str) -> str:
    """Replace line breaks and control characters by spaces."""
    return " ".join("".join(" " if _is_control(sign) else sign for sign in text).split())


def shorten(text: str, most: int) -> str:
    """Cut out the middle, since the names of variants tend to differ at the end."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clients_phrase(clients: int | str) -> str:
    return counted(clients, "client") if isinstance(clients, int) else "one client per site"


def seeds_phrase(runs: Iterable[Run]) -> str:
    per_cell = Counter((run.division, run.key.model) for run in runs).values()
    fewest, most = min(per_cell, default=0), max(per_cell, default=0)
    return counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"


def spread_phrase(runs: Iterable[Run]) -> str:
    seeds = seeds_phrase(runs)
    return "from 1 seed" if seeds == "1 seed" else f"mean ± standard deviation over {seeds}"


def remarks(runs: Iterable[Run], detail: str) -> list[str]:
    """The distinct sentences that the runs' records hold under `detail`."""
    found: Iterable[Any] = (run.record.details.get(detail) for run in runs if run.record)
    return list(dict.fromkeys(filter(None, found)))


def gaps_phrase(runs: Sequence[Run]) -> str:
    """For example "Of 12 runs: 1 failed, 2 not run.", or nothing if all ended well."""
    counts = Counter(run.status for run in runs if run.status != "ok")
    gaps = [f"{counts[status]:,} {word}" for status, word in STATUS_WORDS.items() if counts[status]]
    return f"Of {counted(len(runs), 'run')}: {', '.join(gaps)}." if gaps else ""


def nothing_mark(runs: Iterable[Run]) -> str:
    """What follows the name of a model if one of these runs of it learned nothing."""
    return f" {NOTHING_MARK}" if any(run.learned_nothing for run in runs) else ""


def nothing_note(selection: Selection, runs: Sequence[Run]) -> str:
    """Explain the mark and say where it applies, or nothing if no run has it."""
    planned = Counter((run.key.model, run.division) for run in runs)
    found = Counter((run.key.model, run.division) for run in runs if run.learned_nothing)
    is_varied = len({division for _, division in planned}) > 1
    cases = [
        f"{selection.styles[model].label} in {count} of {counted(planned[model, place], 'seed')}"
        + f" ({place.dataset}, {place.partition}, {clients_phrase(place.clients)})" * is_varied
        for (model, place), count in found.items()
    ]
    meaning = f"{NOTHING_MARK} marks a model that learned nothing: {LEARNED_NOTHING}."
    return f"{meaning} That holds for {first_few(cases, 4)}." if cases else ""


def first_few(phrases: Sequence[str], most: int) -> str:
    more = [f"and {len(phrases) - most:,} more"] if len(phrases) > most else []
    return "; ".join([*phrases[:most], *more])


def and_list(names: Sequence[str], most: int = 6) -> str:
    """For example "a, b and c", or "a, b and 7 more"."""
    shown = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def p_phrase(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def _is_control(sign: str) -> bool:
    return sign < " " or "\x7f" <= sign <= "\x9f"
