"""A table of FedTree's talk, with our figure beside each of its own."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fedtab.report.csv_file import Value
from fedtab.report.numbers import three_digits
from fedtab.report.phrases import first_few, gaps_phrase, nothing_note, seeds_phrase
from fedtab.report.results.network_time import Link, Network
from fedtab.report.results.published import Counterparts
from fedtab.report.results.published_cells import Overlap, PublishedCell
from fedtab.report.results.scores import Summary, summarise_by
from fedtab.report.results.selection import Run, Selection
from fedtab.report.tables.rows import seeds_fields, seeds_mark
from fedtab.report.tables.table import Cell, Table
from fedtab.runs.record import Record

# The talk gives no settings. docs/results/fedtree.md says where these come from.
PRESUMED = {"rounds": 50, "depth": 6, "learning_rate": 0.1, "bins": 255}
RINGS_RANGE = 28  # abalone's, from 1 to 29
SETTINGS_MARK = "(changed)"
NOTES = {
    "scores": "The talk names no metric. We presume AUC for two classes, accuracy for mnist, and "
    f"for abalone the RMSE divided by the target's range of {RINGS_RANGE}, where lower is better. "
    "Our horizontal SOLO scores each client's model on that client's share of the test rows; our "
    "vertical SOLO is the label holder alone.",
    "times": "The talk gives seconds per tree, on four AMD EPYC 7543 processors and four GPUs, or "
    "distributed on a cluster. We presume that its runs used secure aggregation (SA) and "
    "encryption (HE). Our times are seconds of training per round, set-up included, on the machine "
    "that ran the study. On mnist, each round grows ten trees.",
    "batching": "The talk's times were measured on a network that it does not describe, so only "
    "the speed-ups can be compared. Our times are for runs without privacy protection, and leave "
    "out the set-up.",
}
CSV_COLUMNS = (
    *("heading", "dataset", "partition", "model", "metric", "published", "ours", "ours_std"),
    *("seeds", "planned_seeds", "gaps", "settings_changes", "data_changes"),
)


class Entry(NamedTuple):
    cell: PublishedCell
    model: str
    ours: Summary
    changes: str  # of the presumed settings


def build(
    selection: Selection,
    title: str,
    overlap: Overlap,
    table: str,
    link: Link | None = None,
) -> Table:
    counterparts, network = Counterparts(selection, overlap), Network(**link) if link else None
    cells = _cells(counterparts, table)
    datasets = list(dict.fromkeys(cell.dataset for cell in cells))
    lines: dict[tuple[str, str], dict[str, Entry]] = {}
    for heading in dict.fromkeys(cell.heading for cell in cells):
        own = [(cell, counterparts.of(cell)) for cell in cells if cell.heading == heading]
        for model in dict.fromkeys(model for _, found in own for model in found) or [""]:
            lines[heading, model] = {
                cell.dataset: _entry(cell, model, found.get(model, ()), network)
                for cell, found in own
            }
    entries = [entry for line in lines.values() for entry in line.values()]
    rows = [
        [
            Cell(heading),
            Cell(selection.styles[model].label if model else ""),
            *(cell for dataset in datasets for cell in _pair(line.get(dataset), table)),
        ]
        for (heading, model), line in lines.items()
    ]
    notes = [
        f"Talk: {counterparts.publication.citation}. Ours: two clients and "
        f"{seeds_phrase(selection.runs)}. {NOTES[table]}",
        network.note() if network else "",
        _settings_note(entries, selection),
        *counterparts.changes_notes(),
        gaps_phrase(selection.runs),
        nothing_note(selection, selection.runs),
    ]
    pairs = [name for d in datasets for name in (f"{d}: talk", f"{counterparts.label(d)}: ours")]
    return Table(
        title=title,
        header=["In the talk", "Our model", *pairs],
        align="ll" + "r" * len(pairs),
        rows=rows,
        notes=list(filter(None, notes)),
        csv_columns=CSV_COLUMNS,
        csv_rows=[_fields(entry, counterparts) for entry in entries],
        naming_columns=2,
        groups=[next(iter(line.values())).cell.partition for line in lines.values()],
    )


def _cells(counterparts: Counterparts, table: str) -> list[PublishedCell]:
    """The talk's cells for the study's data sets. The mean is NaN where only we give a time."""
    known = [
        c for c in counterparts.publication.cells if c.dataset in counterparts.selection.datasets
    ]
    cells = [cell for cell in known if cell.table == table]
    if table == "times":
        timed = {cell.setup for cell in cells}
        untimed = [c for c in known if c.table == "scores" and c.setup not in timed]
        ours = [cell for cell in untimed if counterparts.of(cell)]
        cells = [replace(c, metric="seconds_per_round", mean=math.nan) for c in ours] + cells
    return sorted(cells, key=lambda cell: cell.partition == "vertical")


def _entry(cell: PublishedCell, model: str, runs: Sequence[Run], network: Network | None) -> Entry:
    settings = next((run.record.settings for run in runs if run.record), {})
    changes = [f"{k} {settings[k]:g}" for k, v in PRESUMED.items() if settings.get(k, v) != v]
    changes += [f"key_bits {settings['key_bits']}"] if "key_bits" in settings else []
    ours = summarise_by(runs, partial(_measure, cell.metric, network))
    return Entry(cell, model, ours, ", ".join(changes))


def _measure(metric: str, network: Network | None, record: Record) -> float | None:
    if network:
        return network.estimates(record).get(metric)
    if metric == "scaled_rmse":
        return math.sqrt(record.scores["mse"]) / RINGS_RANGE
    if metric == "seconds_per_round":
        return record.costs["train_seconds"] / record.costs["rounds"]
    return record.scores.get(metric)


def _pair(entry: Entry | None, table: str) -> tuple[Cell, Cell]:
    if entry is None:
        return Cell(), Cell()

    def shown(value: float | None) -> str:
        if value is None or math.isnan(value):
            return ""
        if entry.cell.metric == "speed_up":
            return f"{value:.1f}×"
        return f"{value:.3f}" if table == "scores" else three_digits(value)

    marks = [SETTINGS_MARK if entry.changes else "", seeds_mark(entry.ours)]
    return Cell(shown(entry.cell.mean)), Cell(shown(entry.ours.mean), mark=" ".join(marks).strip())


def _settings_note(entries: Sequence[Entry], selection: Selection) -> str:
    places: dict[tuple[str, str], dict[str, None]] = {}
    for entry in entries:
        if entry.changes:
            models = places.setdefault((entry.changes, entry.cell.dataset), {})
            models[selection.styles[entry.model].label] = None
    cases = [f"{changes} on {d} ({', '.join(models)})" for (changes, d), models in places.items()]
    presumed = ", ".join(f"{name} {value:g}" for name, value in PRESUMED.items())
    other = f" {SETTINGS_MARK}: our runs use {first_few(cases, 12)}." if cases else ""
    return f"The talk gives no settings; we presume {presumed}.{other}"


def _fields(entry: Entry, counterparts: Counterparts) -> dict[str, Value]:
    cell = entry.cell
    return {
        **{name: getattr(cell, name) for name in ("heading", "dataset", "partition", "metric")},
        **seeds_fields(entry.ours),
        "model": entry.model,
        "published": None if math.isnan(cell.mean) else cell.mean,
        "ours": entry.ours.mean,
        "ours_std": entry.ours.deviation,
        "settings_changes": entry.changes,
        "data_changes": counterparts.changes.get(cell.dataset),
    }
