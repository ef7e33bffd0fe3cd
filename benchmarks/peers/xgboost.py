"""XGBoost on all clients' training rows, with no federation and no validation.

It uses `hist` on a `QuantileDMatrix` of category codes without gaps. On Adult that is as accurate
as its own handling of categories and gaps, and much faster.
"""

from collections.abc import Iterator

import numpy as np
import xgboost

from benchmarks.clock import Sample, Stopwatch
from benchmarks.workbench import Run


def samples(run: Run) -> Iterator[Sample]:
    """Train again and again, each time giving the mean of the rounds after the first."""
    schema, settings = run.shards.schema, run.settings
    rows, test = run.as_codes()
    matrix = xgboost.QuantileDMatrix(rows.features, rows.target, max_bin=settings.bins, nthread=1)
    classes = len(schema.classes)
    many = {"objective": "multi:softmax", "num_class": classes}
    parameters = (many if classes > 2 else {"objective": "binary:logistic"}) | {
        "tree_method": "hist",
        "max_bin": settings.bins,
        "max_depth": settings.depth,
        "learning_rate": settings.learning_rate,
        "reg_lambda": settings.l2,
        "min_child_weight": settings.min_child_weight,
        "nthread": 1,
    }
    while True:
        booster = xgboost.Booster(parameters, [matrix])
        booster.update(matrix, 0)
        watch = Stopwatch()
        for number in range(1, settings.rounds):
            booster.update(matrix, number)
        seconds = watch.read() / (settings.rounds - 1)
        predicted = booster.inplace_predict(test.features).round()
        yield Sample(seconds, float(np.mean(predicted == test.target)))
