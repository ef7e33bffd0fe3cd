"""The study that `fedtab init` proposes: is federating this table worth it, and with which model?

Its models, rounds and seeds are chosen so that it takes minutes.
"""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fedtab.ingest.limits import check_limit
from fedtab.registry import BASELINES, MAX_CLIENTS
from fedtab.runs.grid import RunKey
from fedtab.study.estimates import TRAINING_SHARE, Size, training
from fedtab.study.models import resolve_models
from fedtab.survey.advice import further_questions, rare_share
from fedtab.survey.findings import SUGGESTED, Setting, comment, flow, yaml_lines
from fedtab.survey.survey import Survey

BUDGET_SECONDS = 15 * 60  # on one core
FEWEST_SEEDS = 5  # fewer seeds can hardly ever tell two models apart
SMALL_TABLE, SMALL_TABLE_SEEDS = 2000, 8  # its scores vary most, and its runs cost least
ROUNDS = (100, 60, 40, 25)
SAMPLES = (500_000, 200_000, 100_000, 50_000, 20_000, 10_000)
STEPS_PER_ROUND = 25
BASELINES_OF = ("glm", "gbdt", "mlp")  # also the members of the blend
SIMULATED_CLIENTS, ROWS_PER_CLIENT = 5, 50
ORDER = (
    *("path", "federation", "target", "task", "positive"),
    *("client_column", "group_column", "id_column", "rows", "drop"),
)
# Real sites answer one request at a time, so a study has fewer models there.
AT_SITES = ("glm", "mlp", "rf", "gbdt", "blend", "glm-solo", "gbdt-solo", "mlp-solo")
SECONDS_AT_SITES = 10  # that a run spends on opening sessions, masks and messages
ENCRYPTED = ((3, 20), (3, 10), (1, 10), (1, 5), (1, 3))  # seeds and trees


@dataclass(frozen=True)
class Workload:
    """How much training the proposed study does.

    models: each model's settings.
    sample: how many rows are used, if not all.
    """

    seeds: int
    models: dict[str, dict[str, Any]]
    sample: int | None
    seconds: float

    @property
    def runs(self) -> int:
        return self.seeds * len(self.models)


def choose_workload(size: Size, partition: str, clients: int) -> Workload:
    """The most thorough workload that fits the time budget, or else the lightest."""
    for seeds, rounds, rows in _from_thorough_to_light(size.rows):
        models = _models(rounds, TRAINING_SHARE * rows / clients)
        used = Size(rows, size.columns, size.outputs)
        seconds = seeds * _seconds(used, models, partition, clients)
        if seconds <= BUDGET_SECONDS:
            break
    return Workload(seeds, models, rows if rows < size.rows else None, seconds)


def _seconds(size: Size, models: dict[str, dict[str, Any]], partition: str, clients: int) -> float:
    key, resolved = RunKey("", partition, clients, "", 0), resolve_models(models, "cpu")
    return sum(training(size, resolved[name], key, at_most=False).seconds for name in models)


def _from_thorough_to_light(rows: int) -> Iterator[tuple[int, int, int]]:
    if rows <= SMALL_TABLE:
        yield SMALL_TABLE_SEEDS, ROUNDS[0], rows
    yield from ((FEWEST_SEEDS, rounds, rows) for rounds in ROUNDS)
    yield from ((FEWEST_SEEDS, ROUNDS[-1], sample) for sample in SAMPLES if sample < rows)


def _models(rounds: int, rows_per_client: float) -> dict[str, dict[str, Any]]:
    batch = 2 ** round(math.log2(min(max(rows_per_client / STEPS_PER_ROUND, 32), 512)))
    network = {"rounds": rounds, "patience": 20, "batch_size": batch}
    # The built-in rate is meant for hundreds of rounds.
    quick_network = network | {"learning_rate": 0.003}
    boosting = {"rounds": 4 * rounds, "patience": 20}
    models: dict[str, dict[str, Any]] = {
        "glm": {},
        "mlp": quick_network,
        # Unlike FedAvg, it loses nothing where clients differ. A round is a single step.
        "mlp-fedsgd": {
            "type": "mlp",
            "algorithm": "fedsgd",
            "encoding": "piecewise",
            "rounds": 10 * rounds,
        },
        "resnet": quick_network,
        "tabnet": network,
        "rf": {"trees": max(rounds, 50)},
        "gbdt": boosting | {"row_share": 0.8, "column_share": 0.5},
        "xgb": boosting,
        "blend": {"members": [*BASELINES_OF]},
    }
    for kind in BASELINES_OF:
        for algorithm in BASELINES:
            models[f"{kind}-{algorithm}"] = {"type": kind, "algorithm": algorithm, **models[kind]}
    pooled = [f"{kind}-centralised" for kind in BASELINES_OF]
    return models | {"blend-centralised": {"type": "blend", "members": pooled}}


def _workload_at_sites(size: Size, sites: int) -> Workload:
    """Real sites use all their rows, so only the rounds can give way."""
    for rounds in ROUNDS:
        models = _models(rounds, TRAINING_SHARE * size.rows / sites)
        models = {name: models[name] for name in AT_SITES}
        one_seed = _seconds(size, models, "natural", sites) + SECONDS_AT_SITES * len(models)
        if FEWEST_SEEDS * one_seed <= BUDGET_SECONDS:
            break
    return Workload(FEWEST_SEEDS, models, None, FEWEST_SEEDS * one_seed)


def _encrypted_workload(size: Size, parties: int) -> Workload:
    """A few small trees with long steps, since each tree encrypts a number for every row."""
    for seeds, rounds in ENCRYPTED:
        boosting = {"rounds": rounds, "depth": 3, "bins": 32, "learning_rate": 0.5}
        encrypted = {"gbdt": boosting | {"encryption": "paillier"}}
        seconds = seeds * (_seconds(size, encrypted, "vertical", parties) + 3 * SECONDS_AT_SITES)
        if seconds <= BUDGET_SECONDS:
            break
    alone = {"type": "gbdt", "algorithm": "solo", **boosting}
    regression: dict[str, Any] = {"type": "glm", "algorithm": "solo"}
    baselines = {"glm-solo": regression, "gbdt-solo": alone}
    return Workload(seeds, {"gbdt": boosting, **baselines}, None, seconds)


@dataclass(frozen=True)
class Proposal:
    """The study to write.

    has_sites: whether the clients are real sites rather than simulated.
    metric: the score that the report leads with.
    """

    survey: Survey
    rows: int
    has_sites: bool
    clients: int
    metric: str
    workload: Workload


def propose(survey: Survey) -> Proposal:
    entry, files = survey.entry, survey.files
    rows, columns = sum(file.rows for file in files), max(len(file.columns) for file in files)
    may_hold_sites = "client_column" in entry and "federation" not in entry
    classes, sites = 0, max(len(files), SIMULATED_CLIENTS * may_hold_sites)
    if table := survey.table:
        rows, columns = table.rows.features.shape
        classes, sites = len(table.schema.classes), len(table.site_names)
        check_limit(f"The column '{entry.get('client_column')}'", sites, "sites", MAX_CLIENTS)
    elif "federation" in entry and entry["task"] == "classification":
        classes = len(survey.classes)
    if "id_column" in entry:  # at most the smallest party's rows are matched
        rows, columns = min(file.rows for file in files), sum(len(file.columns) for file in files)
    has_sites = sites > 1
    clients = sites if has_sites else min(max(rows // ROWS_PER_CLIENT, 2), SIMULATED_CLIENTS)
    size = Size(rows, columns, classes if classes > 2 else 1)
    if "federation" not in entry:
        workload = choose_workload(size, "natural" if has_sites else "iid", clients)
    else:
        workload = (_encrypted_workload if "id_column" in entry else _workload_at_sites)(
            size, sites
        )
    metric = (
        "rmse" if entry["task"] == "regression" else "auc" if "positive" in entry else "accuracy"
    )
    return Proposal(survey, rows, has_sites, clients, metric, workload)


def study_text(proposal: Proposal) -> str:
    survey, workload = proposal.survey, proposal.workload
    lines = [
        *comment(
            "Written by `fedtab init`. `fedtab plan` lists the runs; `fedtab run` trains them."
        ),
        f"name: {flow(survey.name)} # everything goes to results/<name>/",
        f"metric: {proposal.metric} # the score that the report leads with",
        f"seeds: {flow([*range(workload.seeds)])} # each draws its own test rows; "
        "more seeds give tighter intervals",
        *_threshold(survey),
        "",
        *_dataset(proposal),
        "",
        *_experiment(proposal),
        "",
        *comment(
            "These settings are chosen so that the study takes minutes, and are not tuned. "
            + _about_models(survey.entry)
        ),
        "models:",
        *(f"  {name}: {_model(name, workload.models)}" for name in workload.models),
        *_odds_ratios(survey.entry),
    ]
    return "\n".join(lines) + "\n"


def _threshold(survey: Survey) -> list[str]:
    if (share := rare_share(survey)) is None:
        return []
    why = (
        f"One class has only {share:.1%} of the rows, so it would seldom be the most likely one. "
        "`balanced` gives sensitivity and specificity equal weight. To catch 90% of the positive "
        "cases instead, write {sensitivity: 0.9}. A change retrains nothing."
    )
    return [*comment(why), "threshold: balanced"]


def _about_models(entry: dict[str, Any]) -> str:
    if "id_column" in entry:
        return (
            "The gradients are encrypted, so each further round takes long. With solo, the party "
            "with the target trains alone: boosting with the same settings, and a regression."
        )
    stopping = "Training stops after `patience` rounds without progress on the validation rows."
    if "federation" in entry:
        return (
            f"{stopping} With solo, each site trains alone, with the settings of the federated "
            "model that it refers to. resnet, tabnet and tabm can run on real sites too."
        )
    return (
        f"{stopping} There are two baselines: with solo, each client trains alone, and with "
        "centralised, all rows are pooled. Both use the settings of the federated model that they "
        "refer to."
    )


def _odds_ratios(entry: dict[str, Any]) -> list[str]:
    if "id_column" in entry:
        return []
    return [
        "  # For textbook coefficients with intervals, add this model to the experiment:",
        "  # textbook: {type: glm, l2: 0, encoding: standard}",
    ]


def _model(name: str, models: dict[str, dict[str, Any]]) -> str:
    settings = models[name]
    if settings.get("algorithm") in BASELINES and (kind := settings["type"]) in models:
        return f"{{<<: *{kind}, type: {kind}, algorithm: {settings['algorithm']}}}"
    return f"&{name} " * (name in BASELINES_OF) + flow(settings)


def _dataset(proposal: Proposal) -> list[str]:
    survey, lines = proposal.survey, []
    settings = survey.settings
    if sample := proposal.workload.sample:
        note = f"a sample of the {proposal.rows:,} rows, to save time; delete this line to use all"
        settings.append(Setting(("rows",), sample, note))
    for finding in survey.urgent:
        lines += comment(f"Settle first: {finding.text}")
    if any(setting.is_suggested for setting in settings):
        lines += comment(
            f'A line marked with "{SUGGESTED}" is a suggestion. To take it, delete the mark from '
            "it and from the marked lines that it is nested under."
        )
    if "federation" in survey.entry:
        lines += comment(
            "To rehearse on this machine, on a folder with a file named after each site, give the "
            "study another `name`, and replace the line `federation` with these two:"
        )
        lines += ["#   path: FOLDER", "#   split: per-site"]
    if questions := list(further_questions(survey, proposal.has_sites)):
        lines += comment(
            "The test rows are drawn at random. The data set below can take more keys:"
        )
        lines += [line for question in questions for line in comment(question)]
    places = {key: place for place, key in enumerate(ORDER)} | {"sites": len(ORDER) + 1}
    settings.sort(key=lambda setting: places.get(setting.keys[0], len(ORDER)))
    return [*lines, "datasets:", f"  {flow(survey.name)}:", *yaml_lines(settings, indent=2)]


def _experiment(proposal: Proposal) -> list[str]:
    if "id_column" in proposal.survey.entry:
        division = ["partitions: [vertical]", "clients: [sites] # one client for each party"]
    elif proposal.has_sites:
        division = ["partitions: [natural]", "clients: [sites] # one client for each site"]
    else:
        skew = "target-0.5" if proposal.survey.entry["task"] == "regression" else "dirichlet-0.5"
        division = [
            f"partitions: [iid] # rows are divided at random; add {skew} for clients that differ",
            f"clients: [{proposal.clients}] # simulated, because the table names no real sites",
        ]
    models, indent = list(proposal.workload.models), " " * 6
    baselines = [name for name in models if name.rpartition("-")[2] in BASELINES]
    return [
        "experiments:",
        "  - name: comparison",
        f"    datasets: {flow([proposal.survey.name])}",
        *(f"    {line}" for line in division),
        f"    models: [{', '.join(name for name in models if name not in baselines)},",
        *textwrap.wrap(
            f"{', '.join(baselines)}]",
            initial_indent=indent,
            subsequent_indent=indent,
            break_on_hyphens=False,
        ),
    ]
