"""Test R² of every model on the regression sets (the paper's Table IV)."""

from fedtab.report.results.selection import Selection
from fedtab.report.tables.models.comparison import compare
from fedtab.report.tables.table import Table


def build(selection: Selection, title: str) -> Table:
    return compare(selection, title, {"regression": "r2"})
