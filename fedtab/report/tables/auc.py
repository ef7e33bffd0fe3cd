"""Test AUC of every model on the classification sets."""

from fedtab.report.comparison import compare
from fedtab.report.selection import Selection
from fedtab.report.table import Table


def build(selection: Selection, title: str) -> Table:
    return compare(selection, title, {"classification": "auc"})
