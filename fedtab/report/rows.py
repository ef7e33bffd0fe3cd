"""For tables whose rows are divisions: naming the rows, marking gaps, and the notes on both."""

from collections.abc import Mapping, Sequence

from fedtab.report.selection import Division, Run
from fedtab.report.summary import Summary
from fedtab.report.table import Cell
from fedtab.report.words import clients_phrase, first_few, gaps_phrase, one_line, shorten

HEADINGS = {"dataset": "Data set", "partition": "Partition", "clients": "Clients"}
DROPPED_MARK = "†"


class DivisionRows:
    """Only what varies between rows gets a column. The rest is said once, in a note."""

    def __init__(self, divisions: Mapping[Division, Mapping[str, Sequence[Run]]]) -> None:
        self.runs = [
            run for models in divisions.values() for runs in models.values() for run in runs
        ]
        self.axes = [
            axis for axis in HEADINGS if len({getattr(each, axis) for each in divisions}) > 1
        ] or ["dataset"]
        self.header = [HEADINGS[axis] for axis in self.axes]
        self.align = "".join("r" if axis == "clients" else "l" for axis in self.axes)
        self.dropped: dict[Division, int] = {}
        for run in self.runs:
            if run.record and run.status != "skipped":
                so_far = self.dropped.get(run.division, 0)
                self.dropped[run.division] = max(so_far, run.record.data.dropped_rows)

    def cells(self, division: Division) -> list[Cell]:
        *others, last = (str(getattr(division, axis)) for axis in self.axes)
        mark = f" {DROPPED_MARK}" if self.dropped.get(division) else ""
        return [*map(Cell, others), Cell(last + mark)]

    def notes(self) -> list[str]:
        notes = [self._shared(), self._dropped_rows(), self._gaps()]
        return [note for note in notes if note]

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
        return f"Throughout: {', '.join(shared)}." if shared else ""

    def _dropped_rows(self) -> str:
        cases = [
            f"{rows:,} ({dataset}, {partition}, {clients_phrase(clients)})"
            for (dataset, partition, clients), rows in self.dropped.items()
            if rows
        ]
        return (
            f"{DROPPED_MARK} The partition gave some training and validation rows to no client, so "
            f"no model saw them. Rows dropped, at most: {first_few(cases, 8)}."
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
        why = f" Skipped: {first_few(list(reasons), 3)}." if reasons else ""
        return (
            f"{gaps} These are in no mean; metrics.csv lists each. A mark such as (2/3, failed) "
            f"gives the seeds used, the seeds planned, and what became of the rest.{why}"
        )


def seeds_mark(summary: Summary) -> str:
    """What to print in small type beside a mean, or in place of one."""
    if summary.complete:
        return ""
    if not summary.values:
        return summary.gap_words
    return f"({len(summary.values)}/{summary.planned}, {summary.gap_words})"
