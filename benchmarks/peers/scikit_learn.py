"""scikit-learn's random forest on all clients' training rows, with categories as codes.

Codes suit it better than one-hot columns. It draws as many columns per node as fedtab does.
"""

import math
from collections.abc import Iterator

from sklearn.ensemble import RandomForestClassifier

from benchmarks.clock import Sample, Stopwatch
from benchmarks.workbench import SEED, Run


def samples(run: Run) -> Iterator[Sample]:
    """Fit the whole forest again and again."""
    rows, test = run.as_codes()
    forest = RandomForestClassifier(
        run.settings.trees,
        max_depth=run.settings.depth,
        max_features=math.ceil(math.sqrt(rows.features.shape[1])),
        random_state=SEED,
    )
    while True:
        watch = Stopwatch()
        forest.fit(rows.features, rows.target)
        yield Sample(watch.read(), forest.score(test.features, test.target))
