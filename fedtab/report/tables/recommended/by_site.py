"""The recommended model's score and calibration, on all test rows and at each site."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from fedtab.report.csv_file import Value
from fedtab.report.numbers import ScoreFormat, score_format
from fedtab.report.results.files import client_names
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.intervals import Estimate, design_of, score, site_scores
from fedtab.report.statistics.recommendation import recommend
from fedtab.report.tables.rows import MOST_SITES, NO_MODEL, sites_note
from fedtab.report.tables.table import Cell, Table

CALIBRATION = {
    "brier": ScoreFormat("Brier score ↓", decimals=4),
    "calibration_slope": ScoreFormat("Slope"),
    "calibration_intercept": ScoreFormat("Intercept"),
    "predicted_share": ScoreFormat("Predicted (%)", 0.01, 1),
    "observed_share": ScoreFormat("Observed (%)", 0.01, 1),
}
# Over all sites, these are combined in the same way as the score, and as in the model card.
AS_THE_SCORE = ("brier", "calibration_slope", "calibration_intercept")
CSV_COLUMNS = ("model", "metric", "site", "test_rows", "score", "low", "high", *CALIBRATION)
CALIBRATION_NOTE = (
    "The Brier score is the mean squared error of the probabilities. Ideally the slope is 1 and "
    "the intercept 0. A slope under 1 means that the probabilities are too extreme, and an "
    "intercept above 0 that they are too low. With few cases of a class, both are mostly noise."
)


def build(selection: Selection, title: str) -> Table:
    [dataset] = selection.datasets
    division, metric = selection.main_division(dataset), selection.metric(dataset)
    if not (choice := recommend(selection, division)):
        return Table(title, ["Site"], "p", [], [NO_MODEL], CSV_COLUMNS, [])
    records = list(choice.records.values())
    design = design_of(choice.record.data)
    held_out = site_scores(choice.records, metric) if design.name == "new-site" else {}
    together = [{**record.scores, "test_rows": record.data.test_rows} for record in records]
    overall = _fields("All", together, metric, score(choice.records, metric))
    for name in AS_THE_SCORE:
        if found := score(choice.records, name):
            overall[1][name] = found.mean
    sites = [
        _fields(name, own, metric, held_out.get(name))
        for client, name in enumerate(client_names(selection, division))
        if (
            own := [
                each
                for r in records
                for each in r.client_scores[client : client + 1]
                if each["test_rows"]
            ]
        )
    ]
    sites.sort(key=lambda site: -site[1]["test_rows"])
    form = score_format(metric, (fields.get("score") for _, fields in (overall, *sites)))
    columns = {name: each for name, each in CALIBRATION.items() if name in overall[1]}

    def cells(name: str, fields: Mapping[str, float]) -> list[Cell]:
        return [
            Cell(name),
            Cell(form(fields["score"])) if "score" in fields else Cell(mark="no score"),
            Cell(f"{form(fields['low'])} to {form(fields['high'])}" if "low" in fields else ""),
            *(Cell(shown(fields[key]) if key in fields else "") for key, shown in columns.items()),
            Cell(f"{fields['test_rows']:,.0f}"),
        ]

    csv_rows: list[dict[str, Value]] = [
        {"model": choice.model, "metric": metric, "site": name, **fields}
        for name, fields in (overall, *sites)
    ]
    shown = [overall, *sites[:MOST_SITES]]
    return Table(
        title=title,
        header=[
            "Site",
            form.heading,
            "95% interval",
            *(c.heading for c in columns.values()),
            "Test rows",
        ],
        align="p" + "r" * (len(columns) + 3),
        rows=[cells(*each) for each in shown],
        notes=[
            f"{selection.styles[choice.model].label}, as means over the seeds that have a value. "
            + design.method,
            *[CALIBRATION_NOTE] * bool(columns),
            *sites_note(len(sites)),
        ],
        csv_columns=CSV_COLUMNS,
        csv_rows=csv_rows,
        groups=[each is overall for each in shown],
    )


def _fields(
    name: str, by_seed: Sequence[Mapping[str, float]], metric: str, estimate: Estimate | None
) -> tuple[str, dict[str, float]]:
    fields = {
        "score" if key == metric else key: fmean(values)
        for key in (metric, "test_rows", *CALIBRATION)
        if (values := [scores[key] for scores in by_seed if key in scores])
    }
    if estimate:
        fields["score"] = estimate.mean
        fields |= dict(zip(("low", "high"), estimate.interval or (), strict=False))
    return name, fields
