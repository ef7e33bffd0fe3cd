import mpmath
import numpy as np
import pytest
from dp_accounting.privacy_loss_distribution import PrivacyLossDistribution
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fedtab.federation.noise import ClientNoise, Noise, gaussian_noise, laplace_noise


@pytest.mark.parametrize(("epsilon", "delta", "releases"), [(1, 1e-5, 30), (4, 1e-7, 10)])
def test_googles_accountant_finds_the_same_budget(epsilon, delta, releases):
    step = {"sensitivity": 1.5, "value_discretization_interval": 1e-4}
    scale = gaussian_noise(epsilon, delta, releases, 1.5).scale
    loss = PrivacyLossDistribution.from_gaussian_mechanism(scale, **step).self_compose(releases)
    assert loss.get_epsilon_for_delta(delta) == pytest.approx(epsilon, rel=0.005)
    scale = laplace_noise(epsilon, releases, 1.5).scale
    loss = PrivacyLossDistribution.from_laplace_mechanism(scale, **step).self_compose(releases)
    assert loss.get_epsilon_for_delta(1e-12) == pytest.approx(epsilon, rel=0.1)
    assert loss.get_delta_for_epsilon(1.005 * epsilon) < 1e-12


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.floats(-6, 6), st.floats(-30, -0.1))
def test_gaussian_noise_is_enough_and_no_more_for_every_allowed_budget(log_epsilon, log_delta):
    epsilon, delta = 10**log_epsilon, 10**log_delta
    with mpmath.workdps(60):
        shift = 1 / mpmath.mpf(gaussian_noise(epsilon, delta, 1, 1).scale)
        above, below = (mpmath.ncdf(sign * shift / 2 - epsilon / shift) for sign in (1, -1))
        assert 0.999 < (above - mpmath.exp(epsilon) * below) / delta < 1 + 1e-5


@pytest.mark.parametrize(("name", "known"), [("gaussian", "norm"), ("laplace", "laplace")])
@pytest.mark.parametrize("clients", [1, 7])
def test_the_clients_shares_add_up_to_one_draw(name, known, clients):
    random, unit = np.random.default_rng(0), 2.0**20
    total = Noise(name, 3).draw(random, 1 / clients, unit, (clients, 20_000)).sum(axis=0)
    assert stats.kstest(total / unit, known, (0, 3)).pvalue > 0.001


def test_huge_noise_wraps_around():
    noise = Noise("laplace", 1e15).draw(np.random.default_rng(0), 1, 2.0**24, (5000,))
    assert stats.kstest(noise / 2.0**63, "uniform", (-1, 2)).pvalue > 0.001


@pytest.mark.parametrize("name", ["gaussian", "laplace"])
@pytest.mark.parametrize(("parts", "scale"), [(1, 3), (5, 3), (5, 1e15)])
def test_parts_add_up_to_the_draw_and_leave_the_stream_where_it_does(name, parts, scale):
    noise, (whole, divided) = Noise(name, scale), map(np.random.default_rng, (0, 0))
    for _ in range(2):
        draws = noise.draw_parts(divided, parts, 2.0**24, (50, 2))
        assert (draws.shape, draws.dtype) == ((parts, 50, 2), np.int64)
        np.testing.assert_array_equal(draws.sum(axis=0), noise.draw(whole, parts, 2.0**24, (50, 2)))


@pytest.mark.parametrize(("name", "known"), [("gaussian", "norm"), ("laplace", "laplace")])
def test_each_part_is_a_whole_draw_and_independent_of_the_others(name, known):
    parts = Noise(name, 3).draw_parts(np.random.default_rng(0), 4, 2.0**20, (20_000,)) / 2.0**20
    for part in parts:
        assert stats.kstest(part, known, (0, 3)).pvalue > 0.001
    np.testing.assert_allclose(np.corrcoef([*parts, *abs(parts)]), np.eye(8), atol=0.04)


@pytest.mark.parametrize("name", ["gaussian", "laplace"])
def test_a_sums_noise_is_the_same_however_the_clients_are_divided(name):
    def totals(*cohorts):
        own = [ClientNoise(np.random.default_rng(0), numbers, 4, 2.0**20) for numbers in cohorts]
        in_full = sum(each.in_full(Noise(name, 3), (9,)) for each in own)
        return in_full, sum(sum(each.shares(Noise(name, 3), (9,))) for each in own)

    np.testing.assert_array_equal(totals([0], [1, 3], [2]), totals(range(4)))
