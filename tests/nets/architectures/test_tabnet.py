import numpy as np

from fedtab.data.schema import Column, Rows, Schema
from fedtab.settings.nets import TabNetSettings
from tests.federations import federate, start


def test_tabnet_predicts_sane_values_for_categories_that_few_batches_have_seen():
    number, place = np.random.default_rng(0).normal(size=2000), np.zeros(2000)
    place[:8] = np.arange(1, 9)  # one training row each
    schema = Schema((Column("x"), Column("place", tuple("abcdefghi"))), "y")
    rows = Rows(np.column_stack([number, place]).astype(np.float32), number, np.arange(2000))
    learner = start(federate(schema, rows, np.zeros(2000, int)), TabNetSettings()).learner
    for round_number in (1, 2, 3):
        learner.train_round(round_number)
    learner.keep()
    assert np.abs(learner.model().predict(rows.features[:8])).max() < 10  # standard deviations
