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
    classes = [{"l": "word", "r": "number", "p": "prose"}[side] for side in table.align]
    breaks = table.breaks

    def line(tag: str, row: Row, apart: bool = False) -> str:
        texts = _texts(row, _escape_html, "<strong>%s</strong>", "<small>%s</small>")
        cells = zip(classes, texts, strict=True)
        start = '<tr class="apart">' if apart else "<tr>"
        return start + "".join(f'<{tag} class="{c}">{text}</{tag}>' for c, text in cells) + "</tr>"

    lines = [
        '<figure class="table">',
        f"<figcaption>{_escape_html(table.title)}</figcaption>",
        '<div class="scroll" tabindex="0"><table>',
        f"<thead>{line('th', [Cell(name) for name in table.header])}</thead>",
        "<tbody>",
        *(line("td", row, place in breaks) for place, row in enumerate(table.rows)),
        "</tbody>",
        *(
            ["<tfoot>", *(line("td", row) for row in table.footer), "</tfoot>"]
            if table.footer
            else []
        ),
        "</table></div>",
        *(f'<p class="note">{_escape_html(note)}</p>' for note in table.notes),
        "</figure>",
    ]
    return "\n".join(lines) + "\n"
