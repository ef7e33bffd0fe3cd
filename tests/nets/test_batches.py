import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedtab.errors import FedtabError
from fedtab.nets.batches import agree_on_batch_size, batches
from tests.nets.cases import federation_of


@given(st.integers(0, 100), st.integers(2, 40), st.integers(1, 3))
def test_each_epoch_has_every_row_in_the_fewest_full_batches(rows, batch_size, epochs):
    drawn = list(batches(0, 1, 0, rows, batch_size, epochs))
    assert all(len(batch) == batch_size for batch in drawn)
    for epoch in np.split(np.array(drawn, int).ravel(), epochs):
        assert sorted(epoch[:rows]) == list(range(rows))
        assert len(epoch) - rows < batch_size
        assert set(epoch[rows:]) <= set(epoch[:rows])


def test_seed_round_client_and_epoch_each_change_the_order():
    keys = [(0, 1, 0), (0, 1, 0), (1, 1, 0), (0, 2, 0), (0, 1, 1)]
    orders = {tuple(batch) for key in keys for batch in batches(*key, 30, 30, epochs=2)}
    assert len(orders) == 8


@pytest.mark.parametrize(
    ("sizes", "wanted", "expected"),
    [
        ([100, 5], 32, 32),
        ([30, 12, 0], 1024, 30),
        ([1, 1], 32, 2),
        ([20, 10], "auto", 20),
        ([1535, 1536], "auto", 32),
        ([72, 3000, 0], "auto", 64),
        ([3072], "auto", 128),
        ([50_000], "auto", 128),
    ],
)
def test_batch_size(sizes, wanted, expected):
    assert agree_on_batch_size(federation_of(sizes), wanted) == expected


def test_a_federation_without_training_rows_is_refused():
    with pytest.raises(FedtabError, match="No client has a training row"):
        agree_on_batch_size(federation_of([0, 0]), 32)
