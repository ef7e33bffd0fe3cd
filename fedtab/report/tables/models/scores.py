"""The headline score of every model (the paper's Tables III, V and VI)."""

from fedtab.report.results.measures import METRIC_OF_TASK
from fedtab.report.results.selection import Selection
from fedtab.report.tables.models.comparison import compare
from fedtab.report.tables.table import Table


def build(selection: Selection, title: str) -> Table:
    return compare(selection, title, {**METRIC_OF_TASK, **selection.headlines})
