from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fedtab.errors import FedtabError, ImpossibleError
from fedtab.nets.quantising import BLOCK, Quantiser, block_sizes, require_packed, unpack
from tests.federation.cases import arrays_in
from tests.nets.cases import (
    assert_same_models,
    federation_of,
    resume,
    run,
    settings_of,
    start_exact,
    states_of,
)

SIZES = [40, 1, 0, 21]
NOTHING = np.zeros(0, np.float32)
both_widths = pytest.mark.parametrize("bits", [8, 16])
masks = pytest.mark.parametrize("is_masked", [False, True])


def start(remote=False, sizes=SIZES, name="resnet", **changes):
    values = {"optimizer": "sgd", "learning_rate": 0.05, "batch_size": 16} | changes
    return start_exact(federation_of(sizes), settings_of(name, **values), remote)


@given(st.integers(1, 400), st.integers(-25, 25), st.sampled_from([8, 16]), st.integers(0, 99))
def test_a_number_is_off_by_less_than_its_blocks_step(count, exponent, bits, seed):
    random = np.random.default_rng(seed)
    values = (random.standard_cauchy(count) * 10.0**exponent).astype(np.float32)
    values[BLOCK : 2 * BLOCK] = 0
    steps, levels, _ = message = Quantiser(bits, seed).pack(values, NOTHING, 1)
    assert levels.nbytes == count * bits // 8
    assert (np.abs(unpack(*message) - values) <= 1.01 * np.repeat(steps, BLOCK)[:count]).all()


def test_rounding_is_right_on_average():
    values, quantiser = np.float32([127, 0.3, -0.3, 5.9]), Quantiser(8, 0)
    mean = np.mean([unpack(*quantiser.pack(values, NOTHING, n)) for n in range(1000)], axis=0)
    np.testing.assert_allclose(mean, values, atol=0.05)


@given(st.integers(1, 63), st.sampled_from([8, 16]), st.integers(-9, 6), st.sampled_from([-1, 1]))
def test_no_sum_of_levels_overflows(clients, bits, exponent, sign):
    sizes = sign * np.random.default_rng(clients).random(clients) * 10.0**exponent
    quantiser, terms = Quantiser(bits, 0), np.float32(sizes[:, None] * np.ones(BLOCK))
    as_masks_sum = sum(np.rint(np.float64(block_sizes(term)) * 2**24) for term in terms) / 2**24
    steps = quantiser.shared_steps(np.float32(as_masks_sum), clients)
    total = sum(quantiser.levels(term, steps, c).astype(int) for c, term in enumerate(terms))
    assert np.abs(total).max() <= quantiser.top
    np.testing.assert_allclose(total * steps, terms.sum(0), 0, clients * steps[0])


@masks
@pytest.mark.parametrize("algorithm", ["fedavg", "scaffold", "fednova", "fedbn", "fedsgd"])
def test_training_stays_near_that_with_all_bits(algorithm, is_masked):
    exact = start(algorithm=algorithm)
    first = exact.learner.current
    run(exact, 2, keep_last=True)
    distance = (exact.learner.current - first).norm()
    for bits, tolerance in ((16, 3e-4), (8, 0.06)):
        training = start(algorithm=algorithm, update_bits=bits, secure_aggregation=is_masked)
        run(training, 2, keep_last=True)
        assert 0 < (training.learner.current - exact.learner.current).norm() < tolerance * distance
        assert torch.equal(training.parts[0].model, training.learner.current)


@masks
@both_widths
def test_the_counted_bytes_are_those_that_crossed_and_shrink_with_the_bits(bits, is_masked):
    values = {"name": "mlp", "hidden": (64, 64), "secure_aggregation": is_masked}
    values |= {"update_bits": bits, "participation": 0.75}
    simulated, remote = start(**values), start(True, **values)
    _, (first, second) = run(simulated, 2), run(remote, 2).history
    assert_same_models(remote, simulated, 1e-7)
    traffic = remote.clients.traffic
    assert replace(traffic, wire_bytes=0) == simulated.clients.traffic
    requests, replies = zip(*(each for wire in remote.wires for each in wire.log), strict=True)
    crossed = [sum(array.nbytes for array in arrays_in(side)) for side in (requests, replies)]
    assert [traffic.bytes_down, traffic.bytes_up] == crossed
    model = len(remote.learner.current) * bits / 8
    validation = 4 * 3 * (67 * 8 if is_masked else 8)
    assert 3 * model < second.bytes_up - first.bytes_up - validation < 3 * 1.1 * model
    assert 4 * model < second.bytes_down - first.bytes_down < 4 * 1.15 * model


def test_resuming_is_exact(tmp_path):
    first, second = (start(True, update_bits=8) for _ in range(2))
    run(first, 2)
    resume(second, states_of(first), tmp_path)
    assert second.learner.train_round(3) == first.learner.train_round(3)
    np.testing.assert_equal(states_of(second), states_of(first))


@masks
def test_a_huge_learning_rate_diverges(is_masked):
    assert run(start(update_bits=8, secure_aggregation=is_masked, learning_rate=1e200), 3).diverged


def test_a_masked_client_does_not_show_its_update():
    clients = start(True, update_bits=8, secure_aggregation=True).clients
    clients.tell("train_and_hold", 1)
    with pytest.raises(FedtabError, match="no operation `quantised_update`"):
        clients.gather("quantised_update", 1)


def test_too_many_masked_clients_for_eight_bits_are_impossible():
    training = start(sizes=[2] * 64, name="linear", update_bits=8, secure_aggregation=True)
    with pytest.raises(ImpossibleError, match="`update_bits: 8` has room for the sum of 63"):
        run(training, 1)


@pytest.mark.parametrize("algorithm", ["solo", "centralised", "adcol"])
def test_it_is_refused_where_no_sums_are_sent(algorithm):
    with pytest.raises(FedtabError, match=r"^update_bits: "):
        settings_of("mlp", algorithm=algorithm, update_bits=8)


@pytest.mark.parametrize("reply", [None, [], [1, 2, 3], [np.ones(1), np.ones(4), np.ones(1)]])
def test_a_reply_of_another_shape_is_refused(reply):
    good = Quantiser(8, 0).pack(np.ones(5), np.ones(1))
    require_packed([good, good], 5)
    for replies in ([good, reply], [reply]):
        with pytest.raises(FedtabError, match="does not have the network's shape"):
            require_packed(replies, 5)
