"""Made-up results to report on."""

from dataclasses import asdict, replace

import numpy as np

from fedtab.data.schema import Rows, Schema
from fedtab.federation.rounds import RoundResult
from fedtab.files import write_json, write_text
from fedtab.registry import METRICS
from fedtab.report.results.selection import Selection
from fedtab.runs.grid import Grid, runs_of
from fedtab.runs.predictions import write_predictions
from fedtab.runs.record import DataSummary, Record, write_history, write_record

LABELS = {
    "mlp": "F-MLP",
    "resnet": "F-ResNet",
    "tabnet": "FedTab",
    "rf": "F-RF",
    "gbdt": "F-GBDT",
    "xgb": "F-XGB",
}
ODD_NAMES = ("$a_b$ 5% <i>&|", "=1+1", "_hidden", "[x]*\\y{z}#~^", "Больница", "病院", "long-" * 30)
COSTS = {
    "rounds": 3,
    "best_round": 2,
    "train_seconds": 1.5,
    "peak_mb": 200.0,
    "bytes_up": 12_000,
    "bytes_down": 3_400_000,
}
CLASSIFICATION = DataSummary(
    "classification", "c0ffee", 720, 80, 200, 0, 5, 2, ["no", "yes"], [[300, 0], [20, 400]]
)
REGRESSION = replace(CLASSIFICATION, task="regression", classes=0, groups=["0 to 1", "1 to 9"])


def grid(datasets=("a",), partitions=("iid",), clients=(2,), models=("mlp", "gbdt"), seeds=(0, 1)):
    return Grid(*map(tuple, (datasets, partitions, clients, models, seeds)))


def select(root, *grids):
    names = list(dict.fromkeys([*LABELS, *(key.model for key in runs_of(grids))]))
    models = {
        name: {"label": LABELS.get(name, name), "colour": colour}
        for colour, name in enumerate(names)
    }
    return Selection.from_json(root, {"grids": list(map(asdict, grids)), "models": models})


def finish(root, key, curve=(0.5, 0.6, 0.7), sent=1, **fields):
    """Write a run's record and history. `fields` replace those of a plain finished run.

    sent: the bytes of a round, each way.
    """
    plain = {"status": "ok", "data": CLASSIFICATION, "scores": {"accuracy": 0.8}, "costs": COSTS}
    record = Record(*key, **plain | {"model_type": key.model, "settings": {}} | fields)
    write_record(root / key.folder, record)
    history = [
        RoundResult(n, score and 2 * score, score, 0.1 * n, n * sent, n * sent)
        for n, score in enumerate(curve, 1)
    ]
    write_history(root / key.folder, history)


def method(algorithm, model_type="mlp", **settings):
    """The fields of a record that say how its model was trained."""
    scope = "personal" if algorithm in ("solo", "fedbn") else "global"
    return {
        "model_type": model_type,
        "settings": {"algorithm": algorithm, **settings},
        "scope": scope,
    }


def on_clients(*scores, rows=(10, 30, 0), metric="accuracy"):
    """The fields of a record with these scores, client by client."""
    clients = [{"test_rows": n} for n in rows]
    for client, score in zip(clients, scores, strict=False):
        client[metric] = score
    return {"client_scores": clients, "data": REGRESSION if metric == "mse" else CLASSIFICATION}


def validated(*losses, name="log_loss", rows=2000):
    """The fields of a record with these validation losses, client by client."""
    clients = [{"valid_rows": rows, name: loss} for loss in losses]
    overall = {"valid_rows": rows * len(losses), name: float(np.mean(losses))}
    return {"valid_scores": overall, "client_valid_scores": clients}


def skip(root, key, reason="There are only 4 sites.", **fields):
    data = replace(CLASSIFICATION, groups=[], client_counts=[])
    finish(root, key, (), status="skipped", reason=reason, data=data, scores={}, costs={}, **fields)


def fail(root, key, cause="Out of memory"):
    write_text(root / key.folder / "failure.txt", cause + "\n")


def finish_all(root, *grids, groups=("no", "yes"), rounds=3):
    """Give every run random classification results."""
    for number, key in enumerate(runs_of(grids)):
        random = np.random.default_rng(number)
        clients = 4 if key.clients == "sites" else key.clients
        counts = random.multinomial(50, random.dirichlet([0.3] * len(groups), clients))
        data = replace(CLASSIFICATION, groups=list(groups), client_counts=counts.tolist())
        score = random.uniform(0.6, 0.9)
        curve = [score * (1 - 0.5**n) for n in range(1, rounds + 1)]
        finish(root, key, curve, data=data, scores={"accuracy": score})
    return select(root, *grids)


def scored(root, scores, metric="accuracy", dataset="a"):
    """A study with these scores, by model and seed. A status stands for a run that ended so."""
    grids = [grid([dataset], models=[model], seeds=range(len(s))) for model, s in scores.items()]
    for key in runs_of(grids):
        value = scores[key.model][key.seed]
        kind = method(key.model if key.model in ("solo", "centralised") else "fedavg")
        data = REGRESSION if METRICS[metric] == "regression" else CLASSIFICATION
        if value == "failed":
            fail(root, key)
        elif value == "diverged":
            finish(root, key, data=data, status=value, scores={metric: 1}, **kind)
        else:
            finish(root, key, data=data, scores={metric: value}, **kind)
    return replace(select(root, *grids), headlines={METRICS[metric]: metric})


def at_sites(root, models, seeds=5, metric="accuracy", rows=(100, 300)):
    """A study at the sites North and South.

    models: by name, its algorithm, its type, each site's validation loss and each site's score.
        Then may follow a mapping from seeds to the status of their runs, or from the names of a
        record's fields to their values. Scores vary a little from seed to seed.
    """
    runs = grid(partitions=["natural"], clients=["sites"], models=models, seeds=range(seeds))
    for key in runs:
        algorithm, kind, losses, scores, *rest = models[key.model]
        changes = dict(*rest)
        status = changes.get(key.seed, "ok")
        random = np.random.default_rng([key.seed, *key.model.encode()])
        scores = (np.array(scores) * random.normal(1, 0.005, 2)).tolist()
        fields = method(algorithm, kind) | on_clients(*scores, rows=rows, metric=metric)
        fields |= validated(*losses, name="mse" if metric == "mse" else "log_loss")
        fields |= {"scores": {metric: float(np.average(scores, weights=rows))}}
        fields |= {name: value for name, value in changes.items() if isinstance(name, str)}
        name_sites(root, key, ["North", "South"])
        if status in ("ok", "diverged"):
            finish(root, key, status=status, **fields)
        elif status == "skipped":
            skip(root, key, **method(algorithm, kind))
        elif status == "failed":
            fail(root, key)
    selection = select(root, runs)
    styles = {m: replace(selection.styles[m], algorithm=models[m][0]) for m in models}
    return replace(selection, styles=styles, headlines={METRICS[metric]: metric})


def name_sites(root, key, names):
    write_json(root / key.shards / "manifest.json", {"clients": [{"sites": [n]} for n in names]})


def predict(root, key, truth, predicted, classes=("no", "yes")):
    rows = Rows(np.empty((len(truth), 0)), np.asarray(truth), np.arange(len(truth)))
    write_predictions(root / key.folder, Schema((), "y", classes), rows, np.asarray(predicted))
