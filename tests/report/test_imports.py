"""What the report's modules import decides which outputs an edit redraws."""

import ast

import pytest

from fedtab.layout import PACKAGE
from fedtab.registry import FIGURES, TABLES

REPORT = PACKAGE / "report"
# Lowest first. A part may import from itself and from lower layers.
LAYERS = (
    {"results"},
    {"phrases", "numbers"},
    {"csv_file", "statistics"},
    {"aggregate", "tables", "figures", "page", "products"},
)
HEIGHTS = {part: height for height, layer in enumerate(LAYERS) for part in layer}


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports_of(part):
    paths = [*REPORT.glob(f"{part}.py"), *(REPORT / part).rglob("*.py")]
    assert paths
    return {name for path in paths for name in imported(path) if name.startswith("fedtab.report.")}


@pytest.mark.parametrize("part", HEIGHTS)
def test_a_part_imports_only_from_below(part):
    others = {name.split(".")[2] for name in imports_of(part)} - {part}
    assert not {other for other in others if HEIGHTS[other] >= HEIGHTS[part]}


@pytest.mark.parametrize(("part", "modules"), [("tables", TABLES), ("figures", FIGURES)])
def test_no_table_or_figure_imports_another(part, modules):
    used = {module for name in imports_of(part) for module in (name, name.rpartition(".")[0])}
    assert not used & set(modules.values())
