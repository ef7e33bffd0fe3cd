"""LaTeX for tables: escaping, and floats that fit the page."""

import re
from collections.abc import Sequence

from fedtab.report.words import one_line

ROWS_PER_FLOAT = 35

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
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    footer: Sequence[Sequence[str]],
    notes: Sequence[str],
) -> str:
    """Lay out escaped text. A wide table shrinks to the line; a long one goes on in more floats."""
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    starts = range(0, max(len(rows), 1), ROWS_PER_FLOAT)
    for start in starts:
        last = start == starts[-1]
        lines += [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\addtocounter{{table}}{{-1}}\caption[]{{{caption} (continued)}}"
            if start
            else rf"\caption{{{caption}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(_COLUMNS[side] for side in align)}}}",
            r"\toprule",
            _line(header),
            r"\midrule",
            *map(_line, rows[start : start + ROWS_PER_FLOAT]),
            *([r"\midrule", *map(_line, footer)] if last and footer else []),
            r"\bottomrule",
            r"\end{tabular}}",
        ]
        if last and notes:
            lines += [r"\par\smallskip\footnotesize\raggedright", *(rf"{n}\par" for n in notes)]
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"


def _line(texts: Sequence[str]) -> str:
    return " & ".join(texts) + r" \\"
