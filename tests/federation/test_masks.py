import math
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse.csgraph import connected_components

from fedtab.errors import FedtabError
from fedtab.federation.channel import Channel, MaskedSum, masking_warnings
from fedtab.federation.masks import MOST_PEERS, peers_of
from fedtab.federation.words import FRACTION_BITS, from_fixed_point, to_fixed_point, to_words
from fedtab.study import estimates
from tests.recording import Recorder

quick = settings(max_examples=40, deadline=None, derandomize=True)


def masked(clients, kind=Channel):
    channel = kind(clients)
    channel.mask_sums()
    return channel


@quick
@given(st.integers(1, 2 * MOST_PEERS + 2), st.sampled_from([0, 1, 3, 2**14 + 1]))
def test_masks_cancel_for_any_number_of_clients(clients, size):
    terms = np.random.default_rng(size).integers(-(2**56), 2**56, (clients, size))
    np.testing.assert_array_equal(masked(clients).sum(terms), terms.sum(axis=0))


@quick
@given(st.lists(st.floats(-1e307, 1e307), min_size=1, max_size=6))
def test_floats_of_any_size_are_summed_exactly(values):
    assert masked(len(values)).sum(np.array(values)[:, None]) == [math.fsum(values)]


def test_the_words_of_a_sum_do_not_count_its_negative_terms():
    mixed, plain = (sum(map(to_words, np.array(terms))) for terms in ([5.0, -1, -1], [1.0, 1, 1]))
    np.testing.assert_array_equal(mixed, plain)


@pytest.mark.parametrize("terms", [(1, np.nan), (np.inf, -np.inf), (1.7e308, 1.7e308)])
def test_a_sum_that_is_not_finite_says_so(terms):
    total = masked(2).sum(np.array([term, 2.0]) for term in terms)
    np.testing.assert_array_equal(total, [np.nan, 4])


def test_a_sum_may_be_empty():
    assert masked(3).sum(np.zeros((3, 2, 0))).shape == (2, 0)


@quick
@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=8))
def test_fixed_point_loses_half_a_step_per_term(values):
    total = sum(to_fixed_point(np.array([value]), len(values)) for value in values)
    exact = math.fsum(values)
    bound = len(values) * 2.0 ** -(FRACTION_BITS + 1) + 2 * math.ulp(exact)
    assert abs(from_fixed_point(total)[0] - exact) <= bound


@pytest.mark.parametrize("value", [2.0**38, -1e30, np.inf, np.nan])
def test_fixed_point_notices_overflow(value):
    assert from_fixed_point(sum(to_fixed_point(np.array([1, value]), 2) for _ in "ab")) is None


def test_no_part_of_a_sum_can_be_read_and_keys_are_new_each_time():
    channels = masked(5, Recorder), masked(5, Recorder)
    for channel in channels:
        channel.sum(np.zeros((5, 4000), np.int64))
    assert not np.intersect1d(*(np.concatenate(channel.masked) for channel in channels)).size
    for size in range(1, 5):
        for some in combinations(channels[0].masked, size):
            assert stats.kstest(sum(some) / 2.0**64, "uniform").pvalue > 1e-9


def test_interleaved_sums_over_some_clients_wait_for_all_their_terms():
    channel = masked(6)
    sums = [MaskedSum(channel, [1, 4, 5]) for _ in range(2)]
    for client in (5, 1, 4):
        with pytest.raises(RuntimeError, match="missing"):
            sums[0].total()
        for factor, each in zip((1, -10), sums, strict=True):
            each.add(client, np.array([factor * client]))
    assert [each.total().tolist() for each in sums] == [[10], [-100]]


@quick
@given(st.integers(MOST_PEERS + 1, 80), st.randoms(use_true_random=False))
def test_masks_hold_the_honest_clients_together(clients, random):
    shares = np.array([np.isin(range(clients), peers_of(c, clients)) for c in range(clients)])
    assert (shares == shares.T).all()
    assert (shares.sum(axis=1) == MOST_PEERS).all()
    # The worst that a few can do is to surround one client.
    colluding = random.sample(peers_of(0, clients), MOST_PEERS - 1)
    honest = np.setdiff1d(range(clients), colluding)
    assert connected_components(shares[np.ix_(honest, honest)])[0] == 1


def test_the_estimate_of_a_round_counts_the_pairs_that_share_masks():
    for clients in (3, 1000):
        pairs = sum(len(peers_of(client, clients)) for client in range(clients))
        load = estimates.Load(1, 1, 1, clients, 1)
        seconds = estimates._masking({"secure_aggregation": True}, 1, load)
        assert seconds == pytest.approx(pairs * estimates.MASK_SECONDS)


@pytest.mark.parametrize("way", ["gather", "sum_stacked"])
def test_what_would_show_single_clients_is_refused(way):
    with pytest.raises(FedtabError, match="secure_aggregation"):
        getattr(masked(3), way)(np.ones((3, 2)))


def test_too_few_clients_get_a_warning():
    assert [len(masking_warnings(masked(clients))) for clients in (1, 2, 3)] == [1, 1, 0]
    assert not masking_warnings(Channel(1))


def test_a_plain_channel_does_not_load_cryptography():
    program = "import sys, fedtab.runs.fitting; sys.exit('cryptography' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
