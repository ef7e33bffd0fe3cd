"""Ending a trial that cannot win.

Loss curves flatten, so a trial that would miss the best loss so far even if it kept its recent
pace to the last round is pruned. Unlike a comparison with other trials at the same round, this
spares a low learning rate that starts behind and ends ahead.
"""

import math
from dataclasses import dataclass, field

from fedtab.federation.rounds import Progress
from fedtab.settings.base import Schedule

WARM_UP_SHARE, LEAST_WARM_UP = 0.2, 5  # of the rounds; networks may begin on a plateau


class TrialPruned(Exception):
    """Ends a trial, with its progress up to the round that showed that it cannot win."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress


@dataclass
class Pruner:
    schedule: Schedule
    to_beat: float
    _lowest: list[float] = field(default_factory=list)  # the lowest loss up to each round

    def __call__(self, progress: Progress) -> None:
        # A resumed trial has rounds that this has not seen, and must end where it would have.
        for line in progress.history[len(self._lowest) :]:
            loss = math.inf if line.valid_loss is None else line.valid_loss
            self._lowest.append(min([loss, *self._lowest[-1:]]))
            if line is progress.history[-1] and progress.is_finished(self.schedule):
                return
            if self._cannot_win():
                best_round = self._lowest.index(self._lowest[-1]) + 1
                history = progress.history[: line.round]
                raise TrialPruned(Progress(history, best_round, self._lowest[-1], line.seconds))

    def _cannot_win(self) -> bool:
        done, rounds = len(self._lowest), self.schedule.rounds
        if done < max(LEAST_WARM_UP, WARM_UP_SHARE * rounds):
            return False
        recent = done // 2
        pace = (self._lowest[-1 - recent] - self._lowest[-1]) / recent
        return self._lowest[-1] - pace * (rounds - done) > self.to_beat
