"""LaTeX for tables: escaping, and floats that fit the page."""

import math
import re
from collections.abc import Collection, Sequence
from itertools import product

from fedtab.report.phrases import one_line

ROWS_PER_FLOAT = 35
COLUMNS_PER_FLOAT = 8  # beside those that name the rows

_COLUMNS = {"l": "l", "r": "r", "p": "p{16em}"}
_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        # After \\ or a rule, a bare bracket or star would be read as an argument.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"\textpm{}",
        "×": r"\texttimes{}",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "∅": r"$\emptyset$",
        "…": r"\dots{}",
        "−": r"\textminus{}",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
    }
)
_RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWER = str.maketrans(_RAISED, "-0123456789")


def escape_latex(text: str) -> str:
    escaped = re.sub("-(?=-)", "-{}", one_line(text).translate(_ESCAPES))  # -- would be a dash
    return re.sub(f"[{_RAISED}]+", lambda run: f"$^{{{run[0].translate(_LOWER)}}}$", escaped)


def latex_floats(
    *,
    caption: str,
    align: str,
    naming_columns: int,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    breaks: Collection[int],
    footer: Sequence[Sequence[str]],
    notes: Sequence[str],
) -> str:
    """Lay out escaped text, shrunk to the line if need be. A large table takes several floats."""
    starts = range(0, max(len(rows), 1), ROWS_PER_FLOAT)
    parts = list(product(_column_blocks(len(header), naming_columns), starts))
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for number, (columns, start) in enumerate(parts, 1):
        lines += [r"\begin{table}[htbp]", r"\centering"]
        if number == 1:
            lines.append(rf"\caption{{{caption}}}")
        else:
            lines.append(rf"\addtocounter{{table}}{{-1}}\caption[]{{{caption} (continued)}}")
        lines += [
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(_COLUMNS[align[column]] for column in columns)}}}",
            r"\toprule",
            *_lines([header], columns),
            r"\midrule",
        ]
        for place, line in enumerate(_lines(rows[start : start + ROWS_PER_FLOAT], columns), start):
            lines += [r"\addlinespace", line] if place in breaks and place > start else [line]
        if footer and start == starts[-1]:
            lines += [r"\midrule", *_lines(footer, columns)]
        lines += [r"\bottomrule", r"\end{tabular}}"]
        if number == len(parts):
            lines += [r"\par\smallskip\footnotesize\raggedright", *(rf"{n}\par" for n in notes)]
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"


def _column_blocks(columns: int, naming: int) -> list[list[int]]:
    """Blocks of about equal width, each of which starts with the columns that name the rows."""
    values = range(naming, columns)
    if len(values) <= COLUMNS_PER_FLOAT:
        return [list(range(columns))]
    size = math.ceil(len(values) / math.ceil(len(values) / COLUMNS_PER_FLOAT))
    return [[*range(naming), *values[at : at + size]] for at in range(0, len(values), size)]


def _lines(rows: Sequence[Sequence[str]], columns: Sequence[int]) -> list[str]:
    return [" & ".join(row[column] for column in columns) + r" \\" for row in rows]
