import numpy as np
import pytest
from scipy import stats

from fedtab.federation.masks import Masks
from tests.federation.cases import masked_words
from tests.federations import federate
from tests.tables import make_table
from tests.trees.training import TASKS, losses, started

pytestmark = pytest.mark.parametrize("name", ["gbdt", "rf"])
SMALL = {"rounds": 3, "depth": 3, "bins": 16}


def cohort_of(classes):
    """Of five clients, one has no row, one a single row and one only validation rows."""
    schema, rows = make_table(classes=classes)
    owner = np.where(rows.target > np.median(rows.target), 0, 2)
    owner[[0, 9, 19]] = 3, 4, 4
    return federate(schema, rows, owner), rows


@pytest.fixture
def masked(monkeypatch):
    """Each term that a client masks, before and after."""
    pairs, apply = [], Masks.apply

    def note_term(masks, words, *others):
        term = words.copy()
        apply(masks, words, *others)
        pairs.append((term, words.copy()))

    monkeypatch.setattr(Masks, "apply", note_term)
    return pairs


@pytest.mark.parametrize("classes", TASKS)
def test_the_model_is_the_plain_one_and_every_upload_is_masked(name, classes, masked):
    cohort, rows = cohort_of(classes)
    with (
        started(name, cohort, **SMALL) as plain,
        started(name, cohort, secure_aggregation=True, **SMALL) as secure,
    ):
        assert losses(secure.run()) == losses(plain.run())
    model, expected = secure.learner.model(), plain.learner.model()
    np.testing.assert_array_equal(model.predict(rows.features), expected.predict(rows.features))
    keys, bytes_up = 5 * 32, secure.clients.traffic.bytes_up
    assert bytes_up - sum(words.nbytes for _, words in masked) == keys
    assert bytes_up == plain.clients.traffic.bytes_up + keys


def test_messages_look_uniform_and_no_mask_repeats(name, masked):
    cohort, _ = cohort_of(classes=0)
    with started(name, cohort, remote=True, secure_aggregation=True, **SMALL) as training:
        training.run()
    masks = np.concatenate([words - term for term, words in masked])
    assert len(np.unique(masks)) == len(masks) > 10_000
    for client, wire in enumerate(training.wires):
        own = np.concatenate(masked_words(wire))
        np.testing.assert_array_equal(own, np.concatenate([w for _, w in masked[client::5]]))
        for octets in own.view(np.uint8).reshape(-1, 8).T:
            assert stats.chisquare(np.bincount(octets, minlength=256)).pvalue > 1e-9
