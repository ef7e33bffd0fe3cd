"""Test R² of every model on the regression sets (the paper's Table IV)."""

from fedtab.report.comparison import compare
from fedtab.report.selection import Selection
from fedtab.report.table import Table


def build(selection: Selection, title: str) -> Table:
    return compare(selection, title, {"regression": "r2"})
