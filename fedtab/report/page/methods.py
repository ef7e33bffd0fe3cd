"""The terms that the page's tables and figures use, each with a line of explanation."""

from fedtab.report.page.words import KINDS, PARTITIONS, SCORES, kind_words
from fedtab.report.phrases import and_list
from fedtab.report.results.measures import MEASURES
from fedtab.report.results.selection import Selection
from fedtab.report.statistics.intervals import design_of

ROWS = (
    "Models learn from training rows. Validation rows choose the round to keep, the settings, the "
    "threshold, the baselines and the recommended model. Test rows only measure."
)
SEED = "One repeat of the training, with its own random choices. A run is one model and one seed."
CLIENT = "A site, real or simulated, that holds some of the rows, or a party with some columns."
SOLO = (
    "Each client trains on its own rows only. The answer gives each client, in each seed, the SOLO "
    "model of any type that does best on its validation rows. A client with few of those, or whose "
    "own loss is not recorded, leans on the loss over all clients."
)
POOLING = (
    "One model trained on all rows in one place. The answer takes the one with the lowest "
    "validation loss."
)
PERSONAL = (
    "A personal score comes from a model for each client, and a global one from a single model. "
    "They are not ranked against each other."
)
INTERVAL = (
    "The range of true values that fit the test rows. A difference is “clear” if the chance of one "
    "so large between equal models, p, is below 0.05."
)
HOLM = (
    "Raises each p where many models or sites are compared, since one of many differences can be "
    "large by luck. Intervals are not corrected."
)
RANKS = "Tests whether the models' ranks over several data sets differ by more than chance."
CALIBRATION = (
    "Whether probabilities can be taken at face value. Ideally the intercept is 0 and the slope "
    "is 1. An intercept above 0 means that they are too low, and a slope under 1 that they are too "
    "extreme. The Brier score is their mean squared error."
)
DIVERGED = "Training became numerically unstable. Such a run counts in no mean."


def terms(selection: Selection) -> dict[str, str]:
    """Only those that this study needs."""
    roles = [selection.roles[model] for model in selection.labels]
    designs = dict.fromkeys(design_of(data).method for data in selection.data.values())
    found = {
        "Rows": ROWS,
        "Seed": SEED,
        "Client": CLIENT,
        "Partition": _partitions(selection),
        "Models": _models(selection),
        "SOLO, or training alone": SOLO * any(role.is_alone for role in roles),
        "Centralised, or pooling": POOLING * any(role.is_pooled for role in roles),
        "Personal and global": PERSONAL * bool(selection.personal),
        **{
            MEASURES[metric].heading: SCORES[metric]
            for metric in map(selection.metric, selection.tasks)
        },
        "Points": "Percentage points: from 80% to 82% is a gain of 2 points.",
        "95% interval": " ".join([INTERVAL, *designs]),
        "Holm's correction": HOLM,
        "Friedman's test": RANKS * (len(selection.datasets) > 2),
        "Calibration": CALIBRATION * ("classification" in selection.tasks.values()),
        "Diverged": DIVERGED * any(run.status == "diverged" for run in selection.runs),
    }
    return {term: line for term, line in found.items() if line}


def _partitions(selection: Selection) -> str:
    special = {"natural": "the table's own sites", "vertical": "parties with different columns"}
    meanings = {kind: f"simulated sites, {words}" for kind, words in PARTITIONS.items()} | special
    used = dict.fromkeys(division.partition.partition("-")[0] for division in selection.divisions)
    return " ".join(["How the table is divided.", *(f"“{k}”: {meanings[k]}." for k in used)])


def _models(selection: Selection) -> str:
    examples = {record.model: record for record in selection.records if record.model_type in KINDS}
    labels: dict[str, list[str]] = {}
    for model, record in examples.items():
        tasks = {r.data.task for r in selection.records if r.model == model}
        words = " or ".join(dict.fromkeys(kind_words(record.model_type, t) for t in sorted(tasks)))
        labels.setdefault(words, []).append(selection.styles[model].label)
    return " ".join(f"{and_list(own)}: {words}." for words, own in labels.items())
