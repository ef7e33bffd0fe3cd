"""A figure's PNG file, cut into the pieces that the page embeds."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from fedtab.report.tiles import CHUNK, Tile, Tiles

FINEST = 200  # pixels per inch
MOST_COLUMNS = 3


@dataclass(frozen=True)
class Piece:
    label: str
    inches: float  # of its width
    address: str


@dataclass(frozen=True)
class Picture:
    """inches: the width of a row of panels, where there is room."""

    title: str
    notes: str
    inches: float
    panels: list[Piece]
    legend: list[Piece]


def cut_up(path: Path) -> Picture:
    with Image.open(path) as original:
        tiles, image = Tiles.from_text(original.info[CHUNK]), original.convert("RGB")
    image.thumbnail((round(FINEST * tiles.width), image.height))
    # The faster octree would merge faint bands with the white.
    image = image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    dpi = image.width / tiles.width

    def piece(tile: Tile) -> Piece:
        sides = tile.left, tile.top, tile.right, tile.bottom
        left, top, right, bottom = (round(dpi * side) for side in sides)
        stream = io.BytesIO()
        image.crop((left, top, min(right, image.width), min(bottom, image.height))).save(
            stream, "png"
        )
        address = f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"
        return Piece(tile.label, round(tile.right - tile.left, 2), address)

    columns = tiles.columns if tiles.columns <= MOST_COLUMNS else 2  # so that pairs stay together
    panels, legend = ([piece(tile) for tile in each] for each in (tiles.panels, tiles.legend))
    return Picture(tiles.title, tiles.notes, tiles.width / tiles.columns * columns, panels, legend)
