"""Where the parts of a figure lie in its PNG file, which stores this as a text chunk.

The page cuts the picture into these parts and lets them flow. So one drawing serves a desktop, a
phone and paper, and its lettering is never shrunk.
"""

import json
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

CHUNK = "Tiles"


class Tile(NamedTuple):
    """The sides are in inches from the picture's top left corner."""

    label: str
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Tiles:
    """width: of the picture, in inches. legend: the sample of each entry's line."""

    title: str
    notes: str
    width: float
    columns: int
    panels: list[Tile]
    legend: list[Tile]

    def to_text(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_text(cls, text: str) -> Self:
        stored = json.loads(text)
        tiles = {name: [Tile(*each) for each in stored[name]] for name in ("panels", "legend")}
        return cls(**stored | tiles)
