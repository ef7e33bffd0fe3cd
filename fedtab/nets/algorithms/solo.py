"""SOLO: each client trains alone. Nothing is sent, not even for preprocessing or validation.

A client has its own encoding, batch size, best round and patience. The history's scores are an
onlooker's: those of every client's best model so far, over all their validation rows.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fedtab.errors import FedtabError
from fedtab.federation.channel import Channel
from fedtab.federation.learner import Federation, Validation
from fedtab.nets.batches import agree_on_batch_size
from fedtab.nets.encoding import Encoding, agree_on_encoding
from fedtab.nets.learner import mean_of
from fedtab.nets.own_encoding import in_common_shape
from fedtab.nets.personal import Personal, PersonalLearner
from fedtab.nets.stacks import Stack
from fedtab.settings.nets import SMALLEST_BATCH


class SoloLearner(PersonalLearner):
    def _prepare(self, federation: Federation) -> tuple[np.ndarray, list[Encoding]]:
        targets = np.concatenate([client.train.target for client in federation.clients])
        if not len(targets):
            raise FedtabError("No client has a training row, so there is nothing to learn from.")
        self.target_variance = float(targets.var()) if np.ptp(targets) else 1.0
        batch_sizes, encodings = [], []
        for client in federation.clients:
            # The client is its own server, so this channel leads nowhere else.
            alone = replace(federation, clients=[client], channel=Channel(1))
            wanted = self.settings.batch_size
            batch_sizes += [agree_on_batch_size(alone, wanted) if client.train else SMALLEST_BATCH]
            encodings += [in_common_shape(agree_on_encoding(alone), self.schema)]
        return np.array(batch_sizes), encodings

    def _hand_out(self, initial: Tensor) -> None:
        """Each client draws the initial weights from the seed."""

    def _validate(self, number: int) -> Validation | None:
        latest, sums = self._personalise(number)
        mean_of(sums.sum(0))  # notices a divergence, which the best models would hide
        memory, own = self.algorithm.memory, torch.from_numpy(sums).to(self.device)
        is_patient = number - memory["best_rounds"] <= (self.settings.patience or number)
        better = (is_patient & (own[:, 0] < memory["best_sums"][:, 0])) | (own[:, 2] == 0)
        memory["best_rounds"][better] = number
        memory["best_sums"][better] = own[better]
        self.members = memory["best"] = torch.where(better[:, None], latest, memory["best"])
        total = memory["best_sums"].sum(0).cpu().numpy()
        if self.schema.task == "regression":
            total[0] = total[1] / self.target_variance  # the clients' own scales differ
        return mean_of(total)


class Solo(Personal):
    learner = SoloLearner

    def start(self, model: Tensor) -> None:
        clients = self.trainer.clients
        self.memory["models"] = self.for_each_client(model)
        self.memory["best"] = self.for_each_client(model)
        self.memory["best_rounds"] = model.new_zeros(clients, dtype=torch.int64)
        self.memory["best_sums"] = model.new_full((clients, 3), torch.inf, dtype=torch.float64)

    def run_round(self, model: Tensor, number: int) -> Tensor:
        models = self.memory["models"]
        for stack in self.trainer.stacks:
            models[stack.clients] = self.trainer.train(stack, models[stack.clients], number)
        return model

    def personalise(self, stack: Stack, model: Tensor, number: int) -> Tensor:
        return self.memory["models"][stack.clients]


ALGORITHM = Solo
