"""One module per file format. Each defines `read(data, file, settings, wanted) -> Cells`."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Cells:
    """What a format's reader found in one file.

    frame: the rows below the header, indexed by their number in the file.
    layout: what was given or guessed, under the study's keys.
    labels: for some columns, the categories that the file declares, by their codes.
    """

    frame: pd.DataFrame
    header: list[str] | None
    layout: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
