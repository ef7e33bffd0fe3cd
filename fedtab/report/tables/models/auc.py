"""Test AUC of every model on the classification sets."""

from fedtab.report.results.selection import Selection
from fedtab.report.tables.models.comparison import compare
from fedtab.report.tables.table import Table


def build(selection: Selection, title: str) -> Table:
    return compare(selection, title, {"classification": "auc"})
