"""Whole-number weights are repeated rows, wherever no batch is drawn."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from tests.federations import federate
from tests.nets.cases import assert_same_models, encoding_of, run, settings_of, start_exact
from tests.tables import make_table


def weighted_and_repeated(classes, unit=1.0):
    """Weighted, the clients have equally many rows, so a batch holds each of their rows once."""
    schema, rows = make_table(90, classes)
    owner, is_valid = rows.row_id % 3, rows.row_id >= 72
    counts = 1 + rows.row_id // 3 % 4 * (1 + owner)
    weighted = replace(schema, weight="w"), replace(rows, weight=unit * counts)
    index = np.repeat(rows.row_id, counts)
    repeated = replace(rows.take(index), row_id=np.arange(len(index)))
    return federate(*weighted, owner, is_valid), federate(
        schema, repeated, owner[index], is_valid[index]
    )


@pytest.mark.parametrize(("unit", "bins"), [(1, 0), (1e-6, 0), (1, 6)])
def test_the_encoding(unit, bins):
    ours, theirs = (encoding_of(each, bins).arrays() for each in weighted_and_repeated(0, unit))
    assert ours.keys() == theirs.keys()
    for name, array in ours.items():
        np.testing.assert_allclose(array, theirs[name], 1e-9, 1e-12, err_msg=name)


@pytest.mark.parametrize(
    ("algorithm", "classes", "more"),
    [
        ("fedavg", 3, {}),
        ("fedavg", 0, {"secure_aggregation": True}),
        ("scaffold", 0, {}),
        ("fednova", 3, {}),
        ("fedsgd", 0, {"secure_aggregation": True}),
    ],
)
def test_training_and_validation(algorithm, classes, more):
    """With one full batch for each client, each of these is gradient descent on all rows."""
    weighted, repeated = weighted_and_repeated(classes, unit=1e-6)
    values = {"optimizer": "sgd", "learning_rate": 0.1, "batch_size": 8192}
    ours = start_exact(weighted, settings_of("mlp", algorithm=algorithm, **values, **more), True)
    theirs = start_exact(repeated, settings_of("mlp", algorithm="fedsgd", **values))
    histories = [run(each, 3, keep_last=True).history for each in (ours, theirs)]
    assert_same_models(ours, theirs, 1e-6)
    for one, other in zip(*histories, strict=True):
        assert astuple(one)[:3] == pytest.approx(astuple(other)[:3], rel=1e-5)
