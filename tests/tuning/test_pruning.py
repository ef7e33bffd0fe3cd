import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedtab.federation.rounds import Progress, RoundResult
from fedtab.settings.base import Schedule
from fedtab.tuning.pruning import Pruner, TrialPruned


def pruned_at(losses, to_beat, resumed_after=0):
    pruner, progress = Pruner(Schedule(len(losses)), to_beat), Progress()
    try:
        for number, loss in enumerate(losses, 1):
            progress.history.append(RoundResult(number, loss, 0.0, 0.0, 0, 0))
            if number > resumed_after:
                pruner(progress)
    except TrialPruned as error:
        return len(error.progress.history), error.progress.best_round
    return None


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.floats(0.001, 0.5), st.floats(0, 1), st.integers(1, 200))
def test_a_flattening_curve_that_would_win_is_never_pruned(rate, floor, rounds):
    losses = floor + np.exp(-rate * np.arange(rounds))
    assert pruned_at(losses, losses[-1] + 1e-9) is None


@pytest.mark.parametrize("resumed_after", [0, 19, 20, 99])
def test_a_stalled_trial_ends_after_the_warm_up_wherever_it_resumed(resumed_after):
    assert pruned_at([0.9, 0.6, *[0.7] * 98], 0.5, resumed_after) == (20, 2)


def test_a_trial_that_has_reached_its_last_round_is_not_called_pruned():
    assert pruned_at([0.9] * 5, 0.5) is None
