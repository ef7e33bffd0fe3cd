import re
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from fedtab.report.phrases import one_line
from fedtab.report.tables import datasets
from fedtab.report.tables.clients import gains, per_client, sites
from fedtab.report.tables.costs import costs, to_target
from fedtab.report.tables.latex import escape_latex
from fedtab.report.tables.models import all_scores, differences, ranks, scores
from fedtab.report.tables.table import Cell, Table, write_table
from tests.report.reading import Html
from tests.report.studies import ODD_NAMES, finish, finish_all, grid, method, name_sites, on_clients
from tests.report.tools import require

odd_text = st.text("ab |\\*_`[]<>&$~#%{}^\"'\n\t=é病", min_size=1).filter(str.strip)


def written(root, table, kind):
    write_table(table, root / "table")
    return (root / f"table.{kind}").read_text(encoding="utf-8")


def table_of(text):
    row = [Cell(text), Cell("1", bold=True, mark="gap")]
    return Table(text, [text, "n"], "lr", [row], [text], [], [])


@given(odd_text)
def test_text_stays_text_in_html(tmp_path_factory, text):
    root = tmp_path_factory.mktemp("table")
    page = Html(written(root, table_of(text), "html"))
    assert page.tags == Html(written(root, table_of("plain"), "html")).tags
    assert page.pieces.count(one_line(text)) == 4


@given(odd_text)
def test_text_stays_in_its_markdown_cell(tmp_path_factory, text):
    row = written(tmp_path_factory.mktemp("table"), table_of(text), "md").splitlines()[4]
    name, number = (cell.strip() for cell in re.findall(r"\|((?:\\.|[^|\\])+)", row))
    assert not set(re.sub(r"\\.", "", name)) & set("*_`[]<>&$~")
    assert re.sub(r"\\(.)", r"\1", name) == one_line(text)
    assert number == "**1** *gap*"


def test_latex_signs_are_escaped():
    assert escape_latex(r"\x_1 & 5% ×10⁻³") == (
        r"\textbackslash{}x\_1 \& 5\% \texttimes{}10$^{-3}$"
    )


def test_a_large_latex_table_is_split_without_losing_a_cell(tmp_path):
    rows = [[Cell(f"row{r}"), *(Cell(f"r{r}c{c}") for c in range(20))] for r in range(50)]
    header = ["name", *map(str, range(20))]
    source = written(tmp_path, Table("Large", header, "l" + "r" * 20, rows, [], [], []), "tex")
    assert source.count(r"\begin{table}") == 6
    assert sorted(re.findall(r"r\d+c\d+", source)) == sorted(
        c.text for row in rows for c in row[1:]
    )
    assert source.count("row49 &") == 3


def test_latex_compiles(tmp_path):
    pdflatex = require("pdflatex")
    names = [name for name in ODD_NAMES if name.isascii()]
    runs = grid(names[:3], names[2:4], models=[*names, *"abcde"], seeds=[0])
    real = grid("s", ["natural"], ["sites"], ["solo", "mlp"])
    selection = finish_all(tmp_path, runs, real)
    for key in real:
        finish(tmp_path, key, **method(key.model), **on_clients(0.5, 0.7**key.seed, rows=(9, 9)))
        name_sites(tmp_path, key, ["<script> it's ../x", 'Zürich "$x$" a_b & 50%'])
    finish(tmp_path, next(iter(runs)), details={"variant": names[0], "partition_note": names[1]})
    modules = (datasets, scores, costs, per_client, gains, to_target)
    modules += (all_scores, differences, ranks, sites)
    body = "".join(
        written(tmp_path, module.build(selection, names[0]), "tex") for module in modules
    )
    assert "Zürich" in body
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{preamble}\n{body}\\end{{document}}", encoding="utf-8")
    command = [pdflatex, "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout
