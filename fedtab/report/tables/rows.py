"""What most tables share: the cells that name a row, the marks on them, and the marks' notes."""

from collections.abc import Collection

from fedtab.report.csv_file import Value
from fedtab.report.numbers import byte_size, three_digits
from fedtab.report.phrases import (
    COMPUTED_MARK,
    NOTHING_MARK,
    VARIANT_MARK,
    clients_phrase,
    first_few,
    gaps_phrase,
    nothing_note,
    one_line,
    remarks,
    shorten,
)
from fedtab.report.results.scores import Summary
from fedtab.report.results.selection import Division, Selection
from fedtab.report.tables.table import Cell

HEADINGS = {"dataset": "Data set", "partition": "Partition", "clients": "Clients"}
NAME_COLUMNS = (*Division._fields, "model", "label", "scope")
REMARK_COLUMNS = ("dropped_rows", "variant", "partition_note", "learned_nothing")
DROPPED_MARK = "†"
PARTITION_MARK = "§"
MOST_SITES = 30
NO_MODEL = "No model is recommended."


class DivisionRows:
    """Names a table's rows by their division and model.

    The data set, partition and client count get a column only if they vary between rows. Otherwise
    a note gives them once.
    """

    def __init__(self, selection: Selection, datasets: Collection[str] | None = None) -> None:
        self.selection = selection
        self.divisions = {
            division: models
            for division, models in selection.divisions.items()
            if datasets is None or division.dataset in datasets
        }
        self.entries = [
            (division, model, runs)
            for division, models in self.divisions.items()
            for model, runs in models.items()
        ]
        self.runs = [run for _, _, runs in self.entries for run in runs]
        self.axes = [
            axis for axis in HEADINGS if len({getattr(each, axis) for each in self.divisions}) > 1
        ] or ["dataset"]
        self.header = [HEADINGS[axis] for axis in self.axes]
        self.align = "".join("r" if axis == "clients" else "l" for axis in self.axes)
        self.dropped: dict[Division, int] = {}
        for run in self.runs:
            if run.record and run.status != "skipped":
                so_far = self.dropped.get(run.division, 0)
                self.dropped[run.division] = max(so_far, run.record.data.dropped_rows)
        self.variants = {
            model: remarks((run for run in self.runs if run.key.model == model), "variant")
            for model in selection.labels
        }
        self.partition_notes = {
            division: remarks((run for runs in models.values() for run in runs), "partition_note")
            for division, models in self.divisions.items()
        }

    def cells(self, division: Division) -> list[Cell]:
        *others, last = (str(getattr(division, axis)) for axis in self.axes)
        return [*map(Cell, others), Cell(last + self._marks(division))]

    def heading(self, division: Division) -> str:
        """The division as the heading of a column."""
        names = {**division._asdict(), "clients": clients_phrase(division.clients)}
        return ", ".join(names[axis] for axis in self.axes) + self._marks(division)

    def label(self, model: str) -> str:
        return self.selection.labels[model] + (f" {VARIANT_MARK}" if self.variants[model] else "")

    def group(self, division: Division, model: str) -> tuple[Division, str]:
        """Rows with the same group have scores that may be compared."""
        return division, self.selection.scope(model)

    def fields(self, division: Division, model: str) -> dict[str, Value]:
        """The CSV's NAME_COLUMNS and REMARK_COLUMNS."""
        return {
            **division._asdict(),
            "model": model,
            "label": self.selection.labels[model],
            "scope": self.selection.scope(model),
            "dropped_rows": self.dropped.get(division),
            "variant": " ".join(remarks(self.divisions[division][model], "variant")),
            "partition_note": " ".join(self.partition_notes[division]),
            "learned_nothing": sum(run.learned_nothing for run in self.divisions[division][model]),
        }

    def notes(self) -> list[str]:
        notes = [self._shared(), self._dropped_rows(), *self._departures(), self._gaps()]
        notes.append(nothing_note(self.selection, self.runs))
        return [note for note in notes if note]

    def _marks(self, division: Division) -> str:
        marks = DROPPED_MARK if self.dropped.get(division) else ""
        marks += PARTITION_MARK if self.partition_notes[division] else ""
        return f" {marks}" if marks else ""

    def _departures(self) -> list[str]:
        subjects: dict[tuple[str, str], list[str]] = {}
        for model, sentences in self.variants.items():
            for sentence in sentences:
                name = self.selection.styles[model].label
                subjects.setdefault((VARIANT_MARK, sentence), []).append(name)
        for (dataset, partition, clients), sentences in self.partition_notes.items():
            for sentence in sentences:
                name = f"{dataset}, {partition}, {clients_phrase(clients)}"
                subjects.setdefault((PARTITION_MARK, sentence), []).append(name)
        kinds = {VARIANT_MARK: "the published method", PARTITION_MARK: "the usual partition"}
        return [
            f"{mark} Not {kinds[mark]} ({first_few(names, 8)}): {sentence}"
            for (mark, sentence), names in subjects.items()
        ]

    def _shared(self) -> str:
        if not self.runs:
            return ""
        dataset, partition, clients = self.runs[0].division
        phrases = {
            "dataset": f"data set {dataset}",
            "partition": f"partition {partition}",
            "clients": clients_phrase(clients),
        }
        shared = [phrase for axis, phrase in phrases.items() if axis not in self.axes]
        return f"For the whole table: {', '.join(shared)}." if shared else ""

    def _dropped_rows(self) -> str:
        cases = [
            f"{rows:,} ({dataset}, {partition}, {clients_phrase(clients)})"
            for (dataset, partition, clients), rows in self.dropped.items()
            if rows
        ]
        return (
            f"{DROPPED_MARK} The partition gave some training and validation rows to no client, so "
            f"no model saw them. The most rows dropped in any run: {first_few(cases, 8)}."
            if cases
            else ""
        )

    def _gaps(self) -> str:
        gaps = gaps_phrase(self.runs)
        if not gaps:
            return ""
        reasons = dict.fromkeys(
            shorten(one_line(run.reason), 200).rstrip(".")
            for run in self.runs
            if run.status == "skipped" and run.reason
        )
        why = f" Reasons for skipping: {first_few(list(reasons), 3)}." if reasons else ""
        return (
            f"{gaps} These runs are left out of all means; metrics.csv lists each of them. A mark "
            "such as (2/3, failed) means that 2 of 3 planned seeds were used and the other one "
            f"failed.{why}"
        )


def sites_note(sites: int) -> list[str]:
    note = f"The {MOST_SITES} largest of {sites:,} sites are shown; the CSV has all."
    return [note] * (sites > MOST_SITES)


def cost_cell(cost: str, mean: float | None, computed: bool) -> Cell:
    if mean is None:
        return Cell()
    if cost.startswith("bytes"):
        return Cell(byte_size(mean), mark=COMPUTED_MARK if computed else "")
    return Cell(three_digits(mean) if cost.endswith("seconds") else f"{mean:,.0f}")


def seeds_mark(summary: Summary) -> str:
    """What to print in small type beside a mean, or in place of one."""
    if not summary.values:
        return "" if summary.complete else summary.gap_words
    gaps = f"({len(summary.values)}/{summary.planned}, {summary.gap_words})" * (
        not summary.complete
    )
    return f"{NOTHING_MARK * bool(summary.learned_nothing)} {gaps}".strip()


def seeds_fields(summary: Summary) -> dict[str, Value]:
    """The facts of `seeds_mark`, as fields of a CSV file."""
    gaps = " ".join(summary.gaps)
    return {"seeds": len(summary.values), "planned_seeds": summary.planned, "gaps": gaps}
