"""`row_share`, `column_share` and `gradient_bits`: the three hashed choices of boosting."""

from dataclasses import replace

import numpy as np
import pytest

from fedtab.randomness import hash_keys, hashes
from fedtab.trees.boosting.gradients import rounded
from fedtab.trees.boosting.sampling import leave_out_rows
from fedtab.trees.histograms import CellForm
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import TASKS, losses, settings_of, started, train, without_validation
from tests.trees.vertical.federations import PAILLIER, by_columns

each_task = pytest.mark.parametrize("classes", TASKS)
SHARES, SMALL = {"row_share": 0.6, "column_share": 0.5}, {"rounds": 3, "depth": 3, "bins": 8}


def drawn_rows(number, row_id, share=0.6, seed=0):
    is_drawn = np.ones((1, len(row_id)), np.int64)
    leave_out_rows(settings_of("gbdt", row_share=share), seed, number, row_id, is_drawn)
    return is_drawn[0] == 1


@each_task
@pytest.mark.parametrize("changes", [SHARES, {"gradient_bits": 2}, SHARES | {"gradient_bits": 16}])
def test_every_division_gives_the_same_model_with_masks_or_without(classes, changes):
    schema, rows = make_table(200, classes)
    if len(changes) == 3:
        schema, rows = replace(schema, weight="w"), replace(rows, weight=1.03**rows.row_id)
    pooled, progress = train("gbdt", federate(schema, rows, rows.row_id * 0), **SMALL | changes)
    plain = train("gbdt", federate(schema, rows, rows.row_id * 0), **SMALL)[1]
    assert losses(progress) != losses(plain)
    cohort, sizes = federate(schema, rows, rows.row_id**2 % 4), []
    for remote, masks in ((False, False), (True, False), (True, True)):
        model, own = train("gbdt", cohort, remote, secure_aggregation=masks, **SMALL | changes)
        np.testing.assert_equal(model.arrays(), pooled.arrays())
        assert losses(own) == losses(progress)
        sizes.append(own.history[-1].bytes_up)
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("way", ["bagging", "vertical", "paillier"])
def test_other_ways_of_training_draw_the_same_rows_and_columns(way):
    schema, rows = make_table(100, classes=3)
    alone = federate(schema, rows, rows.row_id * 0)
    expected = train("gbdt", alone, **SMALL | SHARES)[0]
    if way == "bagging":
        model = train("gbdt", alone, algorithm=way, **SMALL | SHARES)[0]
    else:
        privacy = PAILLIER if way == "paillier" else {}
        model = train("gbdt", by_columns(schema, rows), True, **SMALL | SHARES | privacy)[0]
    np.testing.assert_equal(model.arrays(), expected.arrays())


@pytest.mark.parametrize("changes", [{"row_share": 0.6}, {"gradient_bits": 2}, {"row_share": 1e-9}])
def test_a_leaf_takes_the_exact_step_of_the_rows_drawn(changes):
    """The later rounds also show that rows which entered no histogram followed the trees."""
    schema, rows = make_table(300)
    cohort, fixed = without_validation(schema, rows), {"l2": 0, "learning_rate": 0.5}
    model, _ = train("gbdt", cohort, **SMALL | fixed | changes)
    margins, bins = np.full(300, model.objective.intercept[0]), model.binning.apply(rows.features)
    for number, tree in enumerate(model.trees, 1):
        share, values = 1 / (1 + np.exp(-margins)), tree.predict(bins)[0]
        is_drawn = drawn_rows(number, rows.row_id, changes.get("row_share", 1))
        for value in np.unique(values):
            own = is_drawn & (values == value)
            gradient, hessian = (rows.target - share)[own].sum(), (share * (1 - share))[own].sum()
            assert value == pytest.approx(0.5 * gradient / (hessian or 1), abs=1e-6)
        margins += values


def test_rows_are_drawn_independently_by_round_and_seed():
    row_id = np.arange(50_000)
    draws = np.array([drawn_rows(n, row_id, seed=seed) for n, seed in [(1, 0), (2, 0), (1, 1)]])
    np.testing.assert_allclose(draws.mean(axis=1), 0.6, atol=0.01)
    np.testing.assert_allclose(np.corrcoef([*draws, np.roll(draws[0], 1)]), np.eye(4), atol=0.02)


def test_each_tree_keeps_to_its_own_share_of_the_columns():
    model, _ = train("gbdt", without_validation(*make_table(classes=3)), rounds=6, column_share=0.5)
    used = [frozenset(tree.column[~tree.is_leaf].tolist()) for tree in model.trees]
    assert max(map(len, used)) == 2 == len(model.binning.columns) / 2
    assert len(set(used[::3])) > 2
    assert used[::3] != used[1::3]


@pytest.mark.parametrize(("response", "weight"), [(-300, 210), (40, 38), (1024, 64), (3, 3)])
def test_rounding_is_right_on_average_and_keeps_a_weight_beside_any_response(response, weight):
    form, count = CellForm(1, (8, 6), (0, 0), is_signed=True), 100_000
    random = hashes(hash_keys(0, "rounding", [1])[0], np.arange(count))
    responses, weights = rounded(np.full(count, response), np.full(count, weight), form, random)
    assert not (responses % 2**8).any()
    assert not (weights % 2**6).any()
    assert weights[responses != 0].min() > 0
    np.testing.assert_allclose([responses.mean(), weights.mean()], [response, weight], atol=1)


@pytest.mark.parametrize("masks", [False, True])
def test_fewer_bits_send_less_and_learn_as_much(masks):
    schema, rows = make_table(1500)
    cohort, outcomes = federate(schema, rows, rows.row_id % 3), []
    for changes in ({}, {"gradient_bits": 4}):
        with started(
            "gbdt", cohort, rounds=15, depth=3, secure_aggregation=masks, **changes
        ) as run:
            before, progress = run.clients.traffic.bytes_up, run.run()
            outcomes.append((run.clients.traffic.bytes_up - before, progress.best_loss))
    (exact_bytes, exact_loss), (size, loss) = outcomes
    assert size < exact_bytes / 3
    assert loss == pytest.approx(exact_loss, rel=0.03)
