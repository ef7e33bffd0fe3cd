import numpy as np
import pytest
from scipy import stats

from fedtab.errors import FedtabError
from fedtab.federation import client as agents
from fedtab.federation.masks import Masks
from tests.federation.cases import as_bytes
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
    sums = secure.clients.traffic.messages // 2 - 5  # all but the exchange of keys
    assert len(masked) == sums == plain.clients.traffic.messages // 2 + 5  # the bins' sizes


def test_messages_look_uniform_and_no_mask_repeats(name, masked, monkeypatch):
    packed, pack = [], agents.pack
    monkeypatch.setattr(agents, "pack", lambda *call: packed.append(call) or pack(*call))
    cohort, _ = cohort_of(classes=0)
    with started(name, cohort, remote=True, secure_aggregation=True, **SMALL) as training:
        training.run()
    masks = np.concatenate([words - term for term, words in masked])
    assert len(np.unique(masks)) == len(masks) > 10_000
    for client, wire in enumerate(training.wires):
        replies = [reply for request, reply in wire.log if request[-1][0] == "sum"]
        steps = zip(replies, masked[client::5], packed[client::5], strict=True)
        for (sent, _), (_, words), (_, *how) in steps:
            np.testing.assert_array_equal(sent, pack(words, *how))
        words = np.concatenate([words for _, words in masked[client::5]])
        for octets in words.view(np.uint8).reshape(-1, 8).T:
            assert stats.chisquare(np.bincount(octets, minlength=256)).pvalue > 1e-9


def test_the_form_of_a_message_tells_nothing_of_a_clients_rows(name):
    """It is the same for a client without rows, and for another division of the rows."""
    cohort, rows = cohort_of(classes=4)
    forms, told = set(), set()
    for division in (cohort, federate(cohort.schema, rows, rows.row_id % 5)):
        with started(name, division, remote=True, secure_aggregation=True, **SMALL) as training:
            training.run()
            with pytest.raises(FedtabError, match="without fresh masks"):
                training.wires[0].agent.packed("sum_histograms", [np.zeros(1, int), None])
        for wire in training.wires:
            sums = [(request, reply) for request, reply in wire.log if request[-1][0] == "sum"]
            forms.add(as_bytes([(r[-1], sent.nbytes, form) for r, (sent, form) in sums]))
            told.add(as_bytes([call for r, _ in sums for call in r if call[1].endswith("_bits")]))
    assert len(forms) == len(told) == 1
