"""Personalised training: each client ends with its own model, judged on its own rows."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fedtab.federation.learner import PersonalModels, Validation
from fedtab.nets.algorithms.base import Algorithm
from fedtab.nets.encoding import output_width
from fedtab.nets.learner import NetLearner, require_finite
from fedtab.nets.own_rows import on_own_rows
from fedtab.nets.stacks import Stack


class PersonalLearner(NetLearner):
    """Keeps one round for all clients: that with the lowest loss over all validation rows.

    members, kept: [clients, numbers].
    """

    algorithm: "Personal"
    members: Tensor

    def _validate(self, number: int) -> Validation | None:
        self.members, sums = self._personalise(number)
        return self._report(sums, number) if len(self.valid.inputs) else None

    def _personalise(self, number: int) -> tuple[Tensor, np.ndarray]:
        """Return the clients' models, and their validation sums."""
        members = self.current.new_empty(self.trainer.clients, len(self.current))
        outputs = self.current.new_empty(len(self.valid.inputs), output_width(self.schema))
        for stack in self.trainer.stacks:
            members[stack.clients] = models = self.algorithm.personalise(
                stack, self.current, number
            )
            require_finite(models, "weights")
            for rows, _, block in on_own_rows(self.stacked, models, stack.clients, self.valid):
                outputs[rows] = block
            if not self.valid.sizes[stack.clients].all():
                # Finite weights can still overflow, and there is no validation loss to show it.
                self._require_finite_outputs(stack, models)
        return members, np.where(self._has_model()[:, None], self._sums(outputs), 0)

    def _require_finite_outputs(self, stack: Stack, models: Tensor) -> None:
        unseen = np.flatnonzero(self.valid.sizes[stack.clients] == 0).tolist()
        clients = [stack.clients[place] for place in unseen]
        for _, _, outputs in on_own_rows(self.stacked, models[unseen], clients, self.train):
            require_finite(outputs, "outputs")

    def _has_model(self) -> np.ndarray:
        return (self.train.sizes > 0) | self.algorithm.has_global_model

    def keep(self) -> None:
        self.kept = self.members

    def model(self) -> PersonalModels:
        kept = self.kept.cpu().expand(self.trainer.clients, -1)
        template = self._model_of(kept[0])
        clients = zip(kept, self.encodings, self._has_model(), strict=True)
        return PersonalModels(
            [
                replace(template, vector=vector, encoding=encoding) if has_model else None
                for vector, encoding, has_model in clients
            ]
        )


class Personal(Algorithm):
    learner: type[NetLearner] = PersonalLearner
    has_global_model = False  # a whole one, which serves a client without training rows

    @abstractmethod
    def personalise(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        """The models [clients, numbers] that the clients would use after this round.

        `model` is the round's result. Nothing is sent, and nothing remembered.
        """

    def for_each_client(self, start: Tensor) -> Tensor:
        """A copy of `start` [numbers] per client."""
        return torch.tile(start, (self.trainer.clients, 1))
