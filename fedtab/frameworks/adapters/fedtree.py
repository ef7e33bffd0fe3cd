"""FedTree's settings, as the arguments of its `FLClassifier` and `FLRegressor`."""

from fedtab.errors import ImpossibleError
from fedtab.frameworks.adapters import Adapter, Boosting, Options
from fedtab.settings.trees import BoostingSettings

# The inputs are binned already, so every value must become a cut. Only those that occur cost time.
_MOST_BINS = 255
_OBJECTIVES = {1: "reg:linear", 2: "binary:logistic"}


def for_trees(boosting: Boosting) -> Options:
    settings, counts = boosting.settings, boosting.objective.counts
    assert isinstance(settings, BoostingSettings)
    # Its wrapper makes room only for the classes in the targets that it is given.
    if boosting.is_vertical and not counts.all():
        raise ImpossibleError("vertical FedTree needs a training row of every class")
    if sum(boosting.rows) < len(counts):
        raise ImpossibleError("FedTree needs as many training rows as classes")
    mode = "vertical" if boosting.is_vertical else "horizontal"
    protection = "he" if settings.encryption else "sa" if settings.secure_aggregation else "none"
    model = {
        "mode": mode,
        "partition_mode": mode,
        "privacy_tech": protection,
        "propose_split": "party",  # "server" is slower, with 255 evenly spaced cuts in any column
        "objective": _OBJECTIVES.get(len(counts), "multi:softmax"),
        "num_class": len(counts),
        "learning_rate": settings.learning_rate,
        "max_depth": settings.depth,
        "max_num_bin": _MOST_BINS,
        "lambda_ft": settings.l2,
        "min_child_weight": settings.min_child_weight,
        "gamma": 0.0,
        "verbose": 1,  # its log shows when rounds end
    }
    return {"model": model, "key_bits": settings.key_bits if settings.encryption else None}


ADAPTER = Adapter(for_trees=for_trees)
