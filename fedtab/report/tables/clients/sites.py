"""What each real site gains over training the same type of model alone, with an interval."""

from fedtab.report.csv_file import Value
from fedtab.report.numbers import ScoreFormat, p_text, score_format
from fedtab.report.phrases import counted, nothing_mark
from fedtab.report.results.baselines import solo_baselines
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.gains import SiteGain, against_solo, site_gains
from fedtab.report.statistics.intervals import design_of
from fedtab.report.statistics.paired import DIFFERENCE_COLUMNS, difference_fields
from fedtab.report.tables.rows import MOST_SITES, NAME_COLUMNS, DivisionRows, sites_note
from fedtab.report.tables.table import Cell, Table

# The gain comes first, since a phone shows few columns.
HEADINGS = ("Gain", "95% interval", "p (Holm)", "Training rows", "Test rows", "Alone", "With model")
CSV_COLUMNS = (
    *(*NAME_COLUMNS, "solo_model", "metric", "site", "train_rows", "test_rows"),
    *("solo_score", "score", "gain", *DIFFERENCE_COLUMNS),
)
NOTE = (
    "Each site's own test rows are scored with the federated model and with the site's SOLO model "
    "(trained alone) of the same type. Row counts and scores are means over the seeds. A positive "
    "gain always means that the federated model is better. A gain is bold if p is below 0.05 after "
    "Holm's correction over the sites. A site needs both training and test rows to have a score, "
    "and test rows of more than one class to have an AUC."
)


def build(selection: Selection, title: str) -> Table:
    naming = DivisionRows(selection)
    baselines = solo_baselines(selection)
    rows: list[list[Cell]] = []
    groups = []
    csv_rows: list[dict[str, Value]] = []
    notes = dict.fromkeys([NOTE, *(design_of(data).method for data in selection.data.values())])
    for division, model, runs in naming.entries:
        solo = baselines.of(model, naming.divisions[division])
        if solo is None or solo == model or selection.roles[model].is_pooled:
            continue
        if not (against := against_solo(selection, division, model, solo)):
            continue
        sites = site_gains(selection, division, against)
        form = score_format(against.metric, (site.solo_score for site in sites))
        notes |= dict.fromkeys(sites_note(len(sites)))
        for site in sorted(sites, key=lambda site: -site.train_rows)[:MOST_SITES]:
            names = (site.site, naming.label(model) + nothing_mark(runs))
            rows.append([*map(Cell, names), *_cells(site, form, len(runs)), Cell(form.heading)])
            groups.append((division, model))
        csv_rows += [
            naming.fields(division, model)
            | {name: value for name, value in vars(site).items() if name in CSV_COLUMNS}
            | difference_fields(site.gain)
            | {"solo_model": solo, "metric": against.metric}
            | {"gain": site.gain.mean if site.gain else None}
            for site in sites
        ]
    return Table(
        title=title,
        header=["Site", "Model", *HEADINGS, "Score"],
        align="pl" + "r" * len(HEADINGS) + "l",
        rows=rows,
        notes=[*notes, *naming.notes()],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        naming_columns=2,
        groups=groups,
    )


def _cells(site: SiteGain, form: ScoreFormat, seeds: int) -> list[Cell]:
    rows = [Cell(f"{count:,.0f}") for count in (site.train_rows, site.test_rows)]
    if site.gain is None or site.score is None or site.solo_score is None:
        return [Cell(mark="no score"), Cell(), Cell(), *rows, Cell(), Cell()]
    is_short = site.gain.seeds < seeds or site.gain.p_value is None
    return [
        Cell(form(site.gain.mean, "+"), bold=site.gain.is_clear),
        Cell(form.interval(site.gain.interval), mark=counted(site.gain.seeds, "seed") * is_short),
        Cell(p_text(site.gain.p_holm)),
        *rows,
        Cell(form(site.solo_score)),
        Cell(form(site.score)),
    ]
