import gc
import math
import subprocess
import sys
from itertools import combinations
from types import FunctionType, ModuleType

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse.csgraph import connected_components

from fedtab.errors import DivergedError, FedtabError
from fedtab.federation.fixed_point import (
    FRACTION_BITS,
    decode,
    encode,
    from_fixed_point,
    to_fixed_point,
    to_words,
)
from fedtab.federation.masks import MOST_PEERS, Masks, peers_of
from fedtab.study import estimates
from tests.federation.cases import as_bytes, holding, masked_words

quick = settings(max_examples=40, deadline=None, derandomize=True)


each_way = pytest.mark.parametrize("remote", [False, True])


def masked_sum(terms, remote, operation="terms"):
    return holding(terms, remote, is_masked=True)[0].sum(operation)


@each_way
@quick
@given(st.integers(1, 2 * MOST_PEERS + 2), st.sampled_from([0, 1, 3, 2**14 + 1]))
def test_masks_cancel_for_any_number_of_clients(remote, clients, size):
    terms = np.random.default_rng(size).integers(-(2**56), 2**56, (clients, size))
    np.testing.assert_array_equal(masked_sum(terms, remote), terms.sum(axis=0))


@each_way
@quick
@given(st.lists(st.floats(-1e307, 1e307), min_size=1, max_size=6))
def test_floats_of_any_size_are_summed_exactly(remote, values):
    assert masked_sum(np.array(values)[:, None], remote) == [math.fsum(values)]


@each_way
def test_a_rounded_sum_takes_a_word_per_float_and_one_more(remote):
    clients, _, _ = holding(np.full((3, 5), 0.25 + 2.0**-30), remote, is_masked=True)
    assert clients.sum("rounded_terms").tolist() == [0.75] * 5
    assert clients.traffic.bytes_up == 3 * (32 + 8 * (5 + 1))


@each_way
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32])
def test_narrow_integers_stay_narrow_under_masks(remote, dtype):
    limits = np.iinfo(dtype)
    terms = np.random.default_rng(0).integers(limits.min // 4, limits.max // 4, (4, 21), dtype)
    clients, _, _ = holding(terms, remote, is_masked=True)
    np.testing.assert_array_equal(clients.sum("terms"), terms.sum(axis=0, dtype=dtype), strict=True)
    assert clients.traffic.bytes_up == 4 * 32 + terms.nbytes


def test_a_term_that_lacks_a_word_is_refused():
    words, form = encode(np.ones(3), None)
    with pytest.raises(FedtabError, match="should have"):
        decode(words[1:], *form)


def test_the_words_of_a_sum_do_not_count_its_negative_terms():
    mixed, plain = (sum(map(to_words, np.array(terms))) for terms in ([5.0, -1, -1], [1.0, 1, 1]))
    np.testing.assert_array_equal(mixed, plain)


@pytest.mark.parametrize("terms", [(1, np.nan), (np.inf, -np.inf), (1.7e308, 1.7e308)])
@each_way
def test_a_sum_that_is_not_finite_says_so(terms, remote):
    total = masked_sum([np.array([term, 2.0]) for term in terms], remote)
    np.testing.assert_array_equal(total, [np.nan, 4])


@each_way
def test_a_sum_may_be_empty(remote):
    assert masked_sum(np.zeros((3, 2, 0)), remote).shape == (2, 0)


@quick
@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=8))
def test_fixed_point_loses_half_a_step_per_term(values):
    total = sum(to_fixed_point(np.array([value]), len(values)) for value in values)
    exact = math.fsum(values)
    bound = len(values) * 2.0 ** -(FRACTION_BITS + 1) + 2 * math.ulp(exact)
    assert abs(from_fixed_point(total)[0] - exact) <= bound


@pytest.mark.parametrize("value", [2.0**38, -1e30, np.inf, np.nan])
def test_fixed_point_notices_overflow(value):
    with pytest.raises(DivergedError, match="too large"):
        from_fixed_point(sum(to_fixed_point(np.array([1, value]), 2) for _ in "ab"))


def test_no_part_of_a_sum_can_be_read_and_keys_are_new_each_time():
    sent = []
    for _ in range(2):
        clients, _, wires = holding(np.zeros((5, 4000), np.int64), remote=True, is_masked=True)
        clients.sum("terms")
        sent.append([words for wire in wires for words in masked_words(wire)])
    assert not np.intersect1d(*sent).size
    for size in range(1, 5):
        for some in combinations(sent[0], size):
            assert stats.kstest(sum(some) / 2.0**64, "uniform").pvalue > 1e-9


@each_way
def test_sums_may_be_over_some_clients(remote):
    clients, _, _ = holding(np.arange(6)[:, None], remote, is_masked=True)
    sums = [clients.sum("terms", factor, [1, 4, 5], to=[1, 4, 5]) for factor in (1, -10)]
    assert [total.tolist() for total in sums] == [[10], [-100]]


def test_a_sum_that_lacks_a_term_has_no_result(monkeypatch):
    clients, _, wires = holding(np.arange(3)[:, None], remote=True, is_masked=True)
    monkeypatch.setattr(wires[1], "send", lambda message: None)
    with pytest.raises(EOFError):
        clients.sum("terms")


@each_way
def test_a_masked_client_refuses_a_sum_without_masks(remote):
    clients, _, _ = holding(np.ones((3, 2)), remote, is_masked=True)
    clients.is_masked = False
    with pytest.raises(FedtabError, match=r"secure_aggregation: .* without fresh masks"):
        clients.sum("terms")


@each_way
@pytest.mark.parametrize("back", [1, 2])
def test_a_masked_client_refuses_a_sums_number_that_it_has_used(remote, back):
    clients, _, _ = holding(np.ones((3, 2)), remote, is_masked=True)
    for _ in range(2):
        clients.sum("terms")
    clients._masked_sums -= back
    with pytest.raises(FedtabError, match="without fresh masks"):
        clients.sum("terms")


def reachable(start, *barriers):
    """The objects that one leads to, other than through code or the `barriers`."""
    found, waiting = dict.fromkeys(map(id, barriers)), [start]
    while waiting:
        one = waiting.pop()
        if id(one) not in found and not isinstance(one, type | ModuleType | FunctionType):
            found[id(one)] = one
            waiting += gc.get_referents(one)
    return list(found.values())


def test_a_secret_key_stays_with_its_client():
    clients, _, wires = holding(np.ones((3, 2)), remote=True, is_masked=True)
    clients.sum("terms")
    agents, seen = [wire.agent for wire in wires], as_bytes([wire.log for wire in wires])
    at_the_server = {type(one) for one in reachable(clients, *agents)}
    for client, agent in enumerate(agents):
        (masks,) = (one for one in reachable(agent) if isinstance(one, Masks))
        ((owner, secret),) = masks._secrets.items()
        assert owner == client
        assert type(secret) not in at_the_server
        assert secret.public_key().public_bytes_raw() in seen
        assert secret.private_bytes_raw() not in seen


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


@each_way
@pytest.mark.parametrize("operation", ["terms", "rounded_terms"])
def test_what_would_show_single_clients_is_refused(operation, remote):
    clients, _, _ = holding(np.ones((3, 2)), remote, is_masked=True)
    with pytest.raises(FedtabError, match=f"no operation `{operation}` whose reply is 'each'"):
        clients.gather(operation)


def test_plain_sums_do_not_load_cryptography():
    program = """
import sys, fedtab.federation.client, fedtab.runs.server.fitting
sys.exit('cryptography' in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
