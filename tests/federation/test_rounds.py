"""Validation that shares a round trip changes nothing but the number of round trips."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedtab.errors import DivergedError
from fedtab.federation.learner import Learner
from fedtab.federation.rounds import TwoPartLearner, ValidationSum, run_rounds
from fedtab.federation.validation import Validation
from fedtab.settings.base import Schedule
from tests.federation.cases import holding


class Scripted(TwoPartLearner):
    """Its model is the number of its round. A loss of None makes that round's training diverge."""

    def __init__(self, losses, remote=True, is_masked=False):
        self.clients = holding([np.ones(3, np.int64)] * 3, remote, is_masked)[0]
        self.losses, self.current, self.kept, self.trained = losses, 0, None, []

    def train(self, number):
        self.trained.append(number)
        self.clients.tell("note", np.zeros(number))
        assert self.clients.sum("terms", number, [0, 2], to=[0, 2])[0] == 2 * number
        if self.losses[number - 1] is None:
            raise DivergedError("as scripted")
        self.current = number

    def validation(self, number):
        def read(total):
            assert total[0] == -3 * number
            return Validation(self.losses[number - 1], number)

        return ValidationSum("terms", [np.array(-number)], read)

    def keep(self):
        self.kept = self.current

    def logged(self):
        return {"model": self.current}

    model = state = resume = None


class InOnePart(Learner):
    def __init__(self, inner):
        self.inner = inner

    def train_round(self, number):
        return self.inner.train_round(number)

    def keep(self):
        self.inner.keep()

    def logged(self):
        return self.inner.logged()

    model = state = resume = None


def untimed(progress):
    return replace(progress, seconds=0, history=[replace(r, seconds=0) for r in progress.history])


@given(
    losses=st.lists(st.sampled_from([1, 2, 3, 4, 5, 6, math.nan, None]), min_size=1, max_size=8),
    patience=st.sampled_from([None, 1, 2, 3]),
    keep_last=st.booleans(),
    remote=st.booleans(),
    settled=st.sets(st.integers(0, 8)),
)
def test_the_course_is_that_of_rounds_in_one_part(losses, patience, keep_last, remote, settled):
    schedule = Schedule(len(losses), patience, keep_last)
    plain, shared = Scripted(losses), Scripted(losses, remote)

    def as_a_checkpoint_does(progress):
        if len(shared.trained) in settled:
            shared.clients.settle()
            assert progress.diverged or len(progress.history) == shared.current

    expected = run_rounds(InOnePart(plain), plain.clients, schedule)
    progress = run_rounds(shared, shared.clients, schedule, None, as_a_checkpoint_does)
    assert untimed(progress) == untimed(expected)
    assert shared.kept == plain.kept
    assert progress.diverged or shared.trained == plain.trained


@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize("remote", [False, True])
def test_only_a_round_that_may_be_the_last_waits_for_its_validation(remote, is_masked):
    learner = Scripted([5, 4, 6, 6, 3, 6, 6, 6, 6], remote, is_masked)
    before = replace(learner.clients.traffic)
    progress, traffic = (
        run_rounds(learner, learner.clients, Schedule(9, 3)),
        learner.clients.traffic,
    )
    assert (len(progress.history), learner.kept) == (8, 5)
    assert traffic.round_trips - before.round_trips == 8 + 2  # patience could end rounds 5 and 8
    assert traffic.messages - before.messages == 8 * 2 * (2 + 3)


def test_the_next_request_leaves_before_the_validation_is_read():
    learner, events = Scripted([3, 2, 1]), []
    wire = learner.clients._connections[0]
    send, receive = wire.send, wire.receive
    wire.send = lambda message: (events.append(">"), send(message))[1]
    wire.receive = lambda: (events.append("<"), receive())[1]
    run_rounds(learner, learner.clients, Schedule(3))
    assert "".join(events) == "><" + ">><<" * 2 + "><"


def test_rounds_that_are_broken_off_leave_the_connections_in_step():
    learner = Scripted([3, 2, 1])
    with suppress(ZeroDivisionError):
        run_rounds(learner, learner.clients, Schedule(3), None, lambda progress: 1 / 0)
    assert learner.trained == [1]
    assert not any(wire._unanswered for wire in learner.clients._connections)
