import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fedtab.nets.stack.stacks import batches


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
