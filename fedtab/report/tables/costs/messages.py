"""Messages and their time on a network, with a tree's level in one message or node by node.

This is the batching table of FedTree (Li et al. 2023), with times estimated from message counts.
"""

from collections.abc import Mapping, Sequence

from fedtab.report.csv_file import Value
from fedtab.report.numbers import byte_size, three_digits
from fedtab.report.phrases import COMPUTED_MARK, COMPUTED_NOTE, seeds_phrase
from fedtab.report.results.network_time import Link, Network
from fedtab.report.results.scores import Summary, summarise_by
from fedtab.report.results.selection import Run, Selection
from fedtab.report.tables.rows import (
    NAME_COLUMNS,
    REMARK_COLUMNS,
    DivisionRows,
    seeds_fields,
    seeds_mark,
)
from fedtab.report.tables.table import Cell, Table

HEADINGS = {
    "bytes": "Sent",
    "messages": "Messages",
    "round_trips": "Round trips",
    "seconds": "Time (s)",
    "per_node_messages": "Per node: messages",
    "per_node_round_trips": "Per node: round trips",
    "per_node_seconds": "Per node: time (s)",
    "speed_up": "Speed-up",
    "setup_seconds": "Set-up (s)",
}
CSV_COLUMNS = (
    *(*NAME_COLUMNS, *HEADINGS, "latency_ms", "bandwidth_mbps", "bytes_computed"),
    *("seeds", "planned_seeds", "gaps", *REMARK_COLUMNS),
)


def build(selection: Selection, title: str, link: Link) -> Table:
    naming, network = DivisionRows(selection), Network(**link)
    entries = [
        (d, model, runs) for d, model, runs in naming.entries if selection.is_federated(model)
    ]
    rows = []
    csv_rows: list[dict[str, Value]] = []
    for division, model, runs in entries:
        means = {name: _summary(runs, network, name).mean for name in HEADINGS}
        seeds = _summary(runs, network, "messages")
        computed = any(run.record and run.record.details.get("bytes_computed") for run in runs)
        mark = seeds_mark(seeds) if seeds.values or seeds.gaps else "not counted"
        rows.append(
            [
                *naming.cells(division),
                Cell(naming.label(model), mark=mark),
                *(_cell(name, means, computed) for name in HEADINGS),
            ]
        )
        fields = {**naming.fields(division, model), **seeds_fields(seeds)}
        csv_rows.append({**fields, **means, **vars(network), "bytes_computed": computed})
    notes = [
        f"Means over {seeds_phrase(selection.runs)}, in total over all clients and rounds. All "
        "nodes on one level of a tree are sent in the same messages. The “Per node” columns show "
        "the cost if each node were sent separately, and are empty where that makes no difference. "
        "Set-up is the traffic before the first round, such as agreeing on bins; the other columns "
        f"leave it out. {network.note()}",
        *([COMPUTED_NOTE] if any(row["bytes_computed"] for row in csv_rows) else []),
    ]
    return Table(
        title=title,
        header=[*naming.header, "Model", *HEADINGS.values()],
        align=naming.align + "l" + "r" * len(HEADINGS),
        rows=rows,
        notes=[*notes, *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=len(naming.header) + 1,
        groups=[division for division, _, _ in entries],
    )


def _summary(runs: Sequence[Run], network: Network, name: str) -> Summary:
    return summarise_by(runs, lambda record: network.estimates(record).get(name))


def _cell(name: str, means: Mapping[str, float | None], computed: bool) -> Cell:
    mean = means[name]
    is_batched = means["per_node_round_trips"] != means["round_trips"]
    if mean is None or (name.startswith(("per_node", "speed_up")) and not is_batched):
        return Cell()
    if name == "bytes":
        return Cell(byte_size(mean), mark=COMPUTED_MARK if computed else "")
    if name == "speed_up":
        return Cell(f"{mean:.1f}×")
    return Cell(three_digits(mean) if name.endswith("seconds") else f"{mean:,.0f}")
