"""Errors that users can act on."""

import difflib
from collections.abc import Iterable


class FedtabError(Exception):
    """A problem with the user's input or machine, shown as a message without a traceback."""


class DamagedError(FedtabError):
    """A stored file is not as fedtab wrote it."""


class ImpossibleError(Exception):
    """The data rules out a partition or a run, which is recorded as skipped with this message."""


class DivergedError(Exception):
    """Training produced numbers that are not finite."""


def suggest(name: object, valid: Iterable[str], most: int = 30) -> str:
    """Name the valid choice nearest to a wrong one, then list the choices."""
    choices = list(valid)
    if not choices:
        return "There is none to choose from."
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.4)
    hint = f"Did you mean '{by_lower_case[nearest[0]]}'? " if nearest else ""
    more = f" and {len(choices) - most} more" if len(choices) > most else ""
    return f"{hint}Allowed: {', '.join(choices[:most])}{more}."
