"""The recommended model against the best that each site can do alone."""

from collections import Counter

from fedtab.report.csv_file import Value
from fedtab.report.numbers import p_text, score_format
from fedtab.report.phrases import first_few
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.gains import SiteGain, against_best_alone, site_gains
from fedtab.report.statistics.intervals import design_of
from fedtab.report.statistics.paired import DIFFERENCE_COLUMNS, difference_fields
from fedtab.report.statistics.recommendation import recommend
from fedtab.report.tables.rows import MOST_SITES, NO_MODEL, sites_note
from fedtab.report.tables.table import Cell, Table

HEADER = (
    *("Site", "Gain", "95% interval", "With model", "Alone"),
    *("p (Holm)", "Training rows", "Test rows", "Picked alone"),
)
ALIGN = "prrrrrrrl"
CSV_COLUMNS = (
    *("model", "metric", "site", "train_rows", "test_rows", "score", "solo_score", "gain"),
    *(*DIFFERENCE_COLUMNS, "solo_models"),
)
NOTE = (
    "In each seed, a site picks among the models that it trained alone by validation loss: "
    "its own, and with few rows that of all sites too. "
    "Both sides are then scored on the site's test rows. Rows and scores are "
    "means over the seeds. A positive gain always means that the federated model is better. It is "
    "bold if p is below 0.05, for a site after Holm's correction over the sites. A site needs test "
    "rows of more than one class to have an AUC."
)


def build(selection: Selection, title: str) -> Table:
    [dataset] = selection.datasets
    division = selection.main_division(dataset)
    choice = recommend(selection, division)
    found = against_best_alone(selection, division, choice.model) if choice else None
    if not (choice and found):
        why = "No seed has a score both for it and for training alone." if choice else NO_MODEL
        return Table(title, HEADER, ALIGN, [], [why], CSV_COLUMNS, [])
    sites = sorted(site_gains(selection, division, found), key=lambda site: -site.train_rows)
    data = choice.record.data
    overall = SiteGain(
        *("All", data.train_rows, data.test_rows, found.score, found.baseline_score),
        *(found.gain, found.baselines),
    )
    form = score_format(found.metric, (site.solo_score for site in (overall, *sites)))

    def picked(counts: Counter[str]) -> str:
        shares = [
            f"{selection.styles[m].label} {n / counts.total():.0%}" for m, n in counts.most_common()
        ]
        return first_few(shares, 3)

    def cells(site: SiteGain) -> list[Cell]:
        rows = [Cell(f"{count:,.0f}") for count in (site.train_rows, site.test_rows)]
        if site.gain is None or site.score is None or site.solo_score is None:
            return [Cell(site.site), Cell(mark="no score"), *[Cell()] * 4, *rows, Cell()]
        own, other = (form.rounded(value) for value in (site.score, site.solo_score))
        return [
            Cell(site.site),
            Cell(form(MEASURES[found.metric].gain(own, other), "+"), bold=site.gain.is_clear),
            Cell(form.interval(site.gain.interval)),
            *(Cell(form(own)), Cell(form(other)), Cell(p_text(site.gain.p_holm))),
            *(*rows, Cell(picked(site.alone))),
        ]

    csv_rows: list[dict[str, Value]] = [
        {name: getattr(site, name) for name in CSV_COLUMNS[2:7]}
        | {
            "model": choice.model,
            "metric": found.metric,
        }
        | {"gain": site.gain.mean if site.gain else None}
        | difference_fields(site.gain)
        | {"solo_models": " ".join(model for model, _ in site.alone.most_common())}
        for site in (overall, *sites)
    ]
    notes = [
        f"Model: {selection.styles[choice.model].label}. Score: {form.heading}. {NOTE}",
        design_of(data).method,
        *sites_note(len(sites)),
    ]
    shown = [overall, *sites[:MOST_SITES]]
    groups = [site is overall for site in shown]
    rows = list(map(cells, shown))
    return Table(title, HEADER, ALIGN, rows, notes, CSV_COLUMNS, csv_rows, groups=groups)
