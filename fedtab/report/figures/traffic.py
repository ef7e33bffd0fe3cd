"""Validation score against the bytes sent so far."""

from matplotlib.figure import Figure

from fedtab.report.figures.drawing.panels import only_dataset
from fedtab.report.figures.drawing.progress import Plot, draw_progress
from fedtab.report.figures.drawing.scores import history_axis
from fedtab.report.figures.drawing.style import styled
from fedtab.report.results.selection import Selection
from fedtab.settings.figures import FigureSettings


@styled()
def draw(selection: Selection, settings: FigureSettings) -> Figure:
    axis = history_axis(selection, only_dataset(selection))
    finished = [record for record in selection.records if record.status == "ok"]
    notes = ["Traffic is the total over all clients so far; 1 kB is 1,000 bytes."]
    if any(record.costs["bytes_up"] + record.costs["bytes_down"] == 0 for record in finished):
        notes.append("A model that sends nothing is a horizontal line at its best round's score.")
    if any(selection.roles[record.model].is_pooled for record in finished):
        notes.append(
            "A centralised baseline sends its rows once, so it is one point at its best round's "
            "score."
        )
    computed = [record.model for record in finished if record.details.get("bytes_computed")]
    if computed:
        labels = ", ".join(selection.labels[model] for model in dict.fromkeys(computed))
        notes.append(f"Bytes are computed, not counted, for {labels}.")
    return draw_progress(selection, settings, Plot("valid_score", axis, by_traffic=True), notes)
