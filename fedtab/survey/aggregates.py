"""What a real site tells `fedtab init --federation` about its file.

No value of a single row leaves, and no label or count with fewer than the policy's `fewest_rows`.
"""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat
from typing_extensions import TypedDict  # pydantic checks these, and needs this one on Python 3.11

from fedtab.errors import FedtabError
from fedtab.federation.messages import Message
from fedtab.ingest.columns import Kind, infer_types
from fedtab.ingest.sheets import read_sheet
from fedtab.ingest.site_file import FileProblem
from fedtab.sites.site.holdings import OwnFile
from fedtab.sites.site.policy import Policy
from fedtab.survey.identifiers import identifiers
from fedtab.survey.profiles import FEW_LABELS, Profile, profile_file

Count = Annotated[int, Field(ge=0, le=10**12)]
Role = Literal["feature", "id", "group"]


class ColumnSummary(TypedDict):
    """A `Profile`, blurred. All counts are rounded, so that no difference of two is a small one.

    labels: those that enough rows have. has_rare: whether there are others.
    levels: a low, a middle and a high value. See `_levels`.
    role: "group" for an id that repeats.
    """

    kind: Kind
    filled: Count
    distinct: Count
    labels: Annotated[dict[str, Count], Field(max_length=FEW_LABELS)]
    has_rare: bool
    levels: Annotated[list[FiniteFloat], Field(min_length=3, max_length=3)] | None
    is_whole: bool
    is_unreadable: bool
    names_each_row: bool
    role: Role


class FileSummary(TypedDict):
    """The last three say what its policy will demand of a study."""

    rows: Annotated[Count, Field(ge=1)]
    format: str
    has_header: bool
    columns: dict[str, ColumnSummary]
    allows_vertical: bool
    needs_masks: bool
    needs_epsilon: bool


def survey_at_site(
    file: OwnFile, policy: Policy, request: Message, say: Callable[[str], None] = print
) -> FileSummary:
    """request: the column that joins the parties, or None. say: prints at the site alone."""
    hidden, (_, reading) = file.hidden_columns(policy), file.layout()
    try:
        whole = profile_file(file.path, reading, ())
        typed = infer_types(read_sheet(file.path, reading), reading)
    except FedtabError as error:
        raise FileProblem(str(error), "its file cannot be read as a table") from error
    if whole.rows < policy.fewest_rows:
        policy.require_rows(max(whole.rows, 1), "rows")
    profiles = {name: own for name, own in whole.columns.items() if name not in hidden}
    for problem in (*whole.warnings, *(own.problem for own in profiles.values() if own.problem)):
        say(f"In {file.path}: {problem}")
    # Here, as it takes example cells and extremes to tell an id.
    roles: dict[str, Role] = {request: "id"} if isinstance(request, str) else {}
    for finding in identifiers({name: [own] for name, own in profiles.items()}, [whole], ()):
        for each in finding.settings:
            if each.keys != ("categorical",):
                roles.setdefault(each.value, "group" if each.keys == ("group_column",) else "id")
    return FileSummary(
        rows=whole.rows,
        format=whole.layout["format"],
        has_header=whole.layout.get("header") is not False,
        columns={
            c.name: _blurred(
                profiles[c.name], c.values, roles.get(c.name, "feature"), policy.fewest_rows
            )
            for c in typed
            if c.name in profiles
        },
        allows_vertical="vertical" in policy.allow,
        needs_masks=policy.masks == "always",
        needs_epsilon=policy.epsilon_budget is not None,
    )


def _blurred(column: Profile, values: np.ndarray, role: Role, fewest: int) -> ColumnSummary:
    def rounded(count: int) -> int:
        return count - count % fewest

    rows, has_enough = len(values), column.filled >= fewest
    # An id says nothing even in sum, and one that repeats often must not pass for a label.
    is_shown = has_enough and role == "feature"
    labels = {label: rounded(n) for label, n in column.labels.items() if is_shown and n >= fewest}
    has_rare = len(labels) < len(column.labels)
    distinct = len(labels) + has_rare if labels else max(rounded(column.distinct), fewest)
    has_levels = is_shown and column.kind == "number" and not column.problem
    return ColumnSummary(
        kind=column.kind,
        filled=(rows - rounded(rows - column.filled)) * has_enough,
        distinct=distinct * has_enough,
        labels=labels,
        has_rare=has_rare and is_shown,
        levels=_levels(values, fewest) if has_levels else None,
        is_whole=column.is_whole,
        is_unreadable=bool(column.problem),
        names_each_row=column.distinct == rows,
        role=role,
    )


def _levels(values: np.ndarray, fewest: int) -> list[float] | None:
    """Stand-ins for the 10%, 50% and 90% quantiles, which would be single rows' values.

    Each is the mean of a tenth of the rows, and of at least `fewest`, to two digits. The ends are
    left out, as one huge value would show through a mean.
    """
    ordered = np.sort(values[np.isfinite(values)])
    if len(ordered) < 5 * fewest:
        return None
    end, size = max(fewest, len(ordered) // 20), max(fewest, len(ordered) // 10)
    starts = end, (len(ordered) - size) // 2, len(ordered) - end - size
    blocks = [ordered[start : start + size] for start in starts]
    # A value that a whole block has is exact, since it may be a code such as -999.
    return [float(each[0] if each[0] == each[-1] else f"{each.mean():.2g}") for each in blocks]
