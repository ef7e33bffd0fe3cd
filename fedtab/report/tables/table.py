"""A table, and its four files: Markdown, LaTeX and HTML for readers, CSV for programs."""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from fedtab.files import write_text
from fedtab.report.csv_file import Value, write_csv
from fedtab.report.phrases import one_line
from fedtab.report.tables.latex import escape_latex, latex_floats

# In letters of 8 points, on A4. Longer text wraps.
PAPER_WIDTH, WIDEST_ON_PAPER = 104, 20


@dataclass(frozen=True)
class Cell:
    text: str = ""
    bold: bool = False
    mark: str = ""  # a remark in small print, which the notes explain


Row = Sequence[Cell]


@dataclass(frozen=True)
class Table:
    """All text is plain: each format does its own escaping.

    align: for each column "l" (words), "r" (numbers) or "p" (sentences, which may wrap).
    csv_columns, csv_rows: the same facts unrounded, with one value to a field.
    naming_columns: how many columns, from the left, say what a row is about.
    groups: a value for each row, or none. Rows are set apart where it changes.
    """

    title: str
    header: Sequence[str]
    align: str
    rows: Sequence[Row]
    notes: Sequence[str]
    csv_columns: Sequence[str]
    csv_rows: Sequence[Mapping[str, Value]]
    footer: Sequence[Row] = ()
    naming_columns: int = 1
    groups: Sequence[object] = ()

    @property
    def breaks(self) -> set[int]:
        """The rows that start another group."""
        return {row for row, (a, b) in enumerate(pairwise(self.groups), 1) if a != b}


def write_table(table: Table, stem: Path) -> None:
    write_text(Path(f"{stem}.md"), _markdown(table))
    write_text(Path(f"{stem}.tex"), _latex(table))
    write_text(Path(f"{stem}.html"), _html(table))
    write_csv(Path(f"{stem}.csv"), table.csv_columns, table.csv_rows)


def _texts(row: Row, escape: Callable[[str], str], bold: str, mark: str) -> list[str]:
    """Render cells with a format's own patterns for bold text and for marks."""
    return [
        ((bold if cell.bold else "%s") % escape(cell.text))
        + (f" {mark % escape(cell.mark)}" if cell.mark else "")
        for cell in row
    ]


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", one_line(text))


def _markdown(table: Table) -> str:
    grid = [[_escape_markdown(name) for name in table.header]]
    grid += [
        _texts(row, _escape_markdown, "**%s**", "*%s*") for row in (*table.rows, *table.footer)
    ]
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
    columns = list(zip(table.align, widths, strict=True))
    grid.insert(1, ["-" * (width - 1) + (":" if side == "r" else "-") for side, width in columns])

    def line(texts: list[str]) -> str:
        padded = (
            text.rjust(width) if side == "r" else text.ljust(width)
            for text, (side, width) in zip(texts, columns, strict=True)
        )
        return f"| {' | '.join(padded)} |"

    title = f"**{_escape_markdown(table.title)}**"
    notes = [_escape_markdown(note) for note in table.notes]
    return "\n\n".join([title, "\n".join(map(line, grid)), *notes]) + "\n"


def _latex(table: Table) -> str:
    def render(rows: Sequence[Row]) -> list[list[str]]:
        return [_texts(row, escape_latex, r"\textbf{%s}", r"{\scriptsize %s}") for row in rows]

    return latex_floats(
        caption=escape_latex(table.title),
        align=table.align,
        naming_columns=table.naming_columns,
        header=[escape_latex(name) for name in table.header],
        rows=render(table.rows),
        breaks=table.breaks,
        footer=render(table.footer),
        notes=[escape_latex(note) for note in table.notes],
    )


def _escape_html(text: str) -> str:
    return html.escape(one_line(text))


def _html(table: Table) -> str:
    """A table that is too wide for paper is there twice: whole, and in pieces for print."""
    whole, pieces = list(range(len(table.header))), _paper_pieces(table)
    lines = [
        '<figure class="table">',
        f"<figcaption>{_escape_html(table.title)}</figcaption>",
        f'<div class="scroll{" on-screen" * (len(pieces) > 1)}" tabindex="0">',
        *_html_table(table, whole),
        "</div>",
    ]
    for columns in pieces if len(pieces) > 1 else ():
        lines += ['<div class="on-paper" hidden>', *_html_table(table, columns), "</div>"]
    notes = (f'<p class="note">{_escape_html(note)}</p>' for note in table.notes)
    return "\n".join([*lines, *notes, "</figure>"]) + "\n"


def _html_table(table: Table, columns: Sequence[int]) -> list[str]:
    classes = [{"l": "word", "r": "number", "p": "prose"}[side] for side in table.align]
    breaks = table.breaks

    def line(tag: str, row: Row, apart: bool = False) -> str:
        texts = _texts(row, _escape_html, "<strong>%s</strong>", "<small>%s</small>")
        long = [" long" * (len(cell.text) > WIDEST_ON_PAPER) for cell in row]
        cells = (f'<{tag} class="{classes[n]}{long[n]}">{texts[n]}</{tag}>' for n in columns)
        return ('<tr class="apart">' if apart else "<tr>") + "".join(cells) + "</tr>"

    footer = [line("td", row) for row in table.footer]
    return [
        "<table>",
        f"<thead>{line('th', [Cell(name) for name in table.header])}</thead>",
        "<tbody>",
        *(line("td", row, place in breaks) for place, row in enumerate(table.rows)),
        "</tbody>",
        *(["<tfoot>", *footer, "</tfoot>"] if footer else []),
        "</table>",
    ]


def _paper_pieces(table: Table) -> list[list[int]]:
    """The columns of each piece that fits a sheet. Each repeats those that name the rows."""

    def width(column: int) -> int:
        cells = [row[column] for row in (*table.rows, *table.footer)]
        wrapping = " ".join([table.header[column], *(cell.mark for cell in cells)]).split()
        longest = max(map(len, [*wrapping, *(cell.text for cell in cells)]), default=0)
        return min(longest, WIDEST_ON_PAPER) + 2

    names = list(range(table.naming_columns))
    room = PAPER_WIDTH - sum(map(width, names))
    pieces, used = [[*names]], 0
    for column in range(len(names), len(table.header)):
        if used and used + width(column) > room:
            pieces, used = [*pieces, [*names]], 0
        pieces[-1].append(column)
        used += width(column)
    return pieces
