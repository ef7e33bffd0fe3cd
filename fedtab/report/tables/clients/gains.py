"""What each client gains over training alone (SOLO), paired by seed."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from fedtab.report.csv_file import Value
from fedtab.report.numbers import ScoreFormat, score_format
from fedtab.report.phrases import PERSONAL_NOTE, counted, first_few, shorten, spread_phrase
from fedtab.report.results.baselines import finished_by_seed, solo_baselines
from fedtab.report.results.files import site_names
from fedtab.report.results.scores import Summary, client_metric, over_clients, summarise_by
from fedtab.report.results.selection import Run, Selection
from fedtab.report.statistics.gains import Gain, client_gains
from fedtab.report.tables.rows import NAME_COLUMNS, REMARK_COLUMNS, DivisionRows, seeds_mark
from fedtab.report.tables.table import Cell, Table
from fedtab.runs.record import Record

MOST_CLIENT_COLUMNS = 10
HEADINGS = ("Mean gain", "Better", "Worse", "Lowest", "Highest")
CSV_COLUMNS = (*NAME_COLUMNS, "solo_model", "metric", *Gain._fields, *REMARK_COLUMNS)


def build(selection: Selection, title: str) -> Table:
    naming = DivisionRows(selection)
    solo = solo_baselines(selection)
    counts = {len(record.client_scores) for record in selection.records}
    width = max((count for count in counts if count <= MOST_CLIENT_COLUMNS), default=0)
    rows: list[list[Cell]] = []
    groups: list[object] = []
    csv_rows: list[dict[str, Value]] = []
    unpaired: dict[str, None] = {}
    for division, models in naming.divisions.items():
        metric = client_metric(selection, division)
        baselines = {model: solo.of(model, models) for model in models}
        unpaired |= {selection.labels[m]: None for m in models if baselines[m] is None}
        for baseline in dict.fromkeys(filter(None, baselines.values())):
            alone = finished_by_seed(models, baseline)
            own = _client_mean(models[baseline], metric)
            form = score_format(metric, [own.mean])
            shown = all(len(record.client_scores) <= width for record in alone.values())
            clients = range(width if shown else 0)
            rows.append(
                [
                    *naming.cells(division),
                    Cell(f"Against {selection.styles[baseline].label}", mark=seeds_mark(own)),
                    Cell(mark=_unit(form)),
                    *[Cell()] * (len(HEADINGS) - 1),
                    *(_test_rows(alone, client) for client in clients),
                ]
            )
            groups.append(None)
            for model in (m for m in models if baselines[m] == baseline != m):
                gains = client_gains(finished_by_seed(models, model), alone, metric)
                cells = _cells(naming.label(model), models[model], gains, form, clients)
                rows.append([*naming.cells(division), *cells])
                groups.append(naming.group(division, model))
                fields = naming.fields(division, model) | {"solo_model": baseline, "metric": metric}
                csv_rows += [fields | gain._asdict() for gain in gains]
    header = [*naming.header, "Model", *HEADINGS, *_client_names(selection, width)]
    return Table(
        title=title,
        header=header,
        align=naming.align + "l" + "r" * (len(HEADINGS) + width),
        rows=[row + [Cell()] * (len(header) - len(row)) for row in rows],
        notes=[*_notes(selection, width, max(counts, default=0), list(unpaired)), *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=len(naming.header) + 1,
        groups=groups,
    )


def _client_names(selection: Selection, width: int) -> list[str]:
    """The sites' names, if they hold for all rows of the table."""
    names, *others = {tuple(site_names(selection, division)) for division in selection.divisions}
    if others or len(names) != width:
        return [f"Client {n}" for n in range(width)]
    return [shorten(name, 30) for name in names]


def _client_mean(runs: Sequence[Run], metric: str) -> Summary:
    return summarise_by(runs, lambda record: over_clients(record, metric).get("client_mean"))


def _unit(form: ScoreFormat) -> str:
    name = form.heading.rstrip(" ↑↓")
    return f"fall in {name}" if form.heading.endswith("↓") else name


def _test_rows(alone: Mapping[int, Record], client: int) -> Cell:
    scores = (record.client_scores for record in alone.values())
    rows = [each[client]["test_rows"] for each in scores if client < len(each)]
    return Cell(mark=counted(round(fmean(rows)), "row")) if rows else Cell()


def _cells(
    label: str, runs: Sequence[Run], gains: Sequence[Gain], form: ScoreFormat, clients: range
) -> list[Cell]:
    by_seed: dict[int, list[float]] = {}
    for each in gains:
        by_seed.setdefault(each.seed, []).append(each.gain)

    def over_seeds(measure: Callable[[list[float]], float]) -> Summary:
        return summarise_by(runs, lambda r: measure(by_seed[r.seed]) if r.seed in by_seed else None)

    mean = over_seeds(fmean)
    name = Cell(label, mark=seeds_mark(mean).replace("undefined", "no SOLO score"))
    if not gains:
        return [name]
    by_client = ([each.gain for each in gains if each.client == client] for client in clients)
    return [
        name,
        Cell(form.spread(mean, "+")),
        Cell(f"{fmean(each.gain > 0 for each in gains):.0%}"),
        Cell(f"{fmean(each.gain < 0 for each in gains):.0%}"),
        *(Cell(form(fmean(over_seeds(pick).values), "+")) for pick in (min, max)),
        *(Cell(form(fmean(values), "+") if values else "") for values in by_client),
    ]


def _notes(selection: Selection, width: int, most_clients: int, unpaired: list[str]) -> list[str]:
    notes = [
        "A client's gain is how much better a model scores on that client's test rows than the "
        "client's SOLO model (trained alone) of the same type and seed. It is in percentage points "
        "or, for an error such as MSE, the amount by which the error falls. Mean gain weights all "
        f"clients equally ({spread_phrase(selection.runs)}). Better and Worse are the shares of "
        "clients that gain and lose. Lowest and Highest are the extreme gains within each seed, "
        "averaged over the seeds."
    ]
    if width:
        notes.append(
            "A client's column gives its number of test rows and its gains, as means over the "
            "seeds. A client is the same site in every seed only with the natural partition and "
            "one client per site. Otherwise, clients with the same number in different seeds are "
            "unrelated."
        )
    limit = f"Runs with more than {MOST_CLIENT_COLUMNS} clients have no column per client. "
    notes.append(f"{limit if most_clients > width else ''}The CSV has every client of every seed.")
    partitions = {division.partition for division in selection.divisions}
    if partitions != {"vertical"}:
        notes.append(
            f"{PERSONAL_NOTE} So where SOLO scores better, that says nothing about how it would do "
            "on other clients' rows."
        )
    if "vertical" in partitions:
        notes.append(
            "With the vertical partition, SOLO is the label holder trained on only its own "
            "columns. The label holder is the first client, and all test rows count as its own."
        )
    if unpaired:
        notes.append(
            "Left out where no SOLO model of the same type has a result for the same data and "
            f"clients: {first_few(unpaired, 8)}."
        )
    return notes
