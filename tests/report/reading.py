"""Reading what the report wrote."""

import csv
from html.parser import HTMLParser


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def column(table, heading, rows=None):
    return [row[list(table.header).index(heading)] for row in rows or table.rows]


def texts(cells):
    return [cell.text for cell in cells]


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
