"""Plain words for the model types, scores and partitions that a study names by their keys."""

from typing import NamedTuple

from fedtab.report.phrases import counted
from fedtab.report.results.selection import Division, Selection


class Kind(NamedTuple):
    """complexity: how hard it is to check and explain, from 0 up."""

    words: str
    complexity: int


KINDS = {
    "glm": Kind("{regression}", 0),
    "linear": Kind("{regression}, fitted like a network", 0),
    "gbdt": Kind("a set of boosted decision trees", 1),
    "xgb": Kind("a set of decision trees boosted by XGBoost", 1),
    "rf": Kind("a random forest", 1),
    "mlp": Kind("a neural network", 2),
    "resnet": Kind("a residual neural network", 3),
    "tabnet": Kind("the neural network TabNet", 3),
    "tabm": Kind("TabM, an ensemble of neural networks", 3),
    "blend": Kind("a weighted mean of several models", 4),
}
REGRESSIONS = {"classification": "a logistic regression", "regression": "a linear regression"}
SCORES = {
    "accuracy": "Accuracy is the share of cases that get the right class.",
    "balanced_accuracy": "Balanced accuracy is the mean over the classes of the share found.",
    "macro_f1": "Macro F1 falls with each class's misses and false alarms; 100% is perfect.",
    "auc": "AUC says how well cases are ranked by risk: 50% is guessing and 100% is perfect.",
    "pr_auc": "PR-AUC is the mean share of flagged cases that are real; 100% is perfect.",
    "log_loss": "Log loss is the error of the probabilities; lower is better.",
    "mse": "MSE is the mean squared error; lower is better.",
    "rmse": "RMSE is the typical error, in the target's units; lower is better.",
    "mae": "MAE is the mean size of the error, in the target's units; lower is better.",
    "r2": "R² is the share of the target's variation that is explained; 100% is perfect.",
}
PARTITIONS = {
    "iid": "with rows dealt at random",
    "labels": "each with only some of the classes",
    "dirichlet": "with different mixes of the classes",
    "groups": "with different mixes of the classes",
    "noise": "with different amounts of noise",
    "quantity": "of different sizes",
    "target": "with different ranges of the target",
    "natural": "made from the table's own sites",
}


def kind_words(model_type: str, task: str) -> str:
    return KINDS[model_type].words.format(regression=REGRESSIONS[task])


def parties(selection: Selection, division: Division) -> str:
    """Who trains together, as in "4 sites" or "5 simulated sites, of different sizes"."""
    _, partition, clients = division
    records = (run.record for runs in selection.divisions[division].values() for run in runs)
    count = max((len(record.data.client_counts) for record in records if record), default=0)
    count = clients if isinstance(clients, int) else count
    if partition == "vertical":
        return f"{count or 'the'} {'party' if count == 1 else 'parties'} with different columns"
    if clients == "sites":
        return counted(count, "site") if count else "the table's sites"
    return f"{counted(count, 'simulated site')}, {PARTITIONS[partition.partition('-')[0]]}"
