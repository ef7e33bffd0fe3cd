"""What the report's modules import decides which outputs an edit redraws."""

import ast

import pytest

from fedtab.layout import PACKAGE
from fedtab.registry import FIGURES, TABLES

REPORT = PACKAGE / "report"


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports_of(part):
    paths = [*REPORT.glob(f"{part}.py"), *(REPORT / part).rglob("*.py")]
    assert paths
    return {name for path in paths for name in imported(path) if name.startswith("fedtab.report.")}


@pytest.mark.parametrize(("part", "modules"), [("tables", TABLES), ("figures", FIGURES)])
def test_no_table_or_figure_imports_another(part, modules):
    used = {module for name in imports_of(part) for module in (name, name.rpartition(".")[0])}
    assert not used & set(modules.values())
