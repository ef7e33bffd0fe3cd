"""Reading what the report wrote."""

import csv
from html.parser import HTMLParser

from matplotlib.text import Text


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def column(table, heading, rows=None):
    return [row[list(table.header).index(heading)] for row in rows or table.rows]


def texts(cells):
    return [cell.text for cell in cells]


def assert_fits_a_phone(figure):
    """A phone of 390 px has 3.8 inches between the page's margins."""
    assert len(figure.tiles.panels) == len(figure.axes)
    assert max(tile.right - tile.left for tile in figure.tiles.panels) <= 3.8
    lettering = [text for axes in figure.axes for text in axes.findobj(Text) if text.get_text()]
    assert min(text.get_size() for text in lettering) >= 8


class Html(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.pieces = [], [], []
        self.feed(source)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.pieces.append(data)
