"""Each algorithm as its paper writes it: client by client, on stock modules and `torch.optim`.

They share with fedtab the encoding, the initial weights, the participants and the batches' order.
A model is a dict of named tensors.
"""

import copy
import math
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.plain_loop import stock_network
from fedtab.nets.stack.stacks import batches
from fedtab.randomness import stream


def numbers_of(network):
    """The live tensors. pytorch-tabnet never uses its outer `initial_bn`."""
    tensors = dict(network.named_parameters()) | dict(network.named_buffers())
    used = (k for k in tensors if "num_batches" not in k and not k.startswith("initial_bn"))
    return {key: tensors[key] for key in used}


def snapshot(network):
    return {key: tensor.detach().clone() for key, tensor in numbers_of(network).items()}


def mean_of(models, weights):
    shares = np.array(weights) / sum(weights)
    return {k: sum(p * m[k] for p, m in zip(shares, models, strict=True)) for k in models[0]}


class FedAvg:
    def __init__(self, part):
        """part: a simulation's client object, before its first round."""
        cohort = part.cohort
        self.settings, self.seed, self.drawn = part.settings, cohort.seed, part.trainer.drawn
        self.rows = [len(shard.train) for shard in cohort.shards]
        self.clients = range(len(self.rows))
        self.data = [
            self.tensors(shard.train, encoding)
            for shard, encoding in zip(cohort.shards, part.encodings, strict=True)
        ]
        self.is_tabnet = hasattr(self.settings, "n_d")
        self.head = "final_mapping" if self.is_tabnet else "head"
        outputs = len(cohort.schema.classes) or 1
        self.template = stock_network(part.encodings[0], outputs, self.settings, torch.float64)
        self.template.double()
        self.x = {k: torch.tensor(v) for k, v in part.stacked.to_arrays(part.model).items()}
        self.trainable = [key for key in self.x if "running" not in key]
        self.own = {}
        self.begin()

    def begin(self):
        pass

    @staticmethod
    def tensors(rows, encoding):
        is_class = rows.target.dtype.kind == "i"
        target = rows.target if is_class else encoding.standard_target(rows.target)
        return torch.tensor(encoding.inputs(rows.features)).double(), torch.tensor(target)

    def network(self, model, client):
        network = copy.deepcopy(self.template).train(self.rows[client] > 1)
        self.load(network, model)
        return network

    @staticmethod
    @torch.no_grad()
    def load(network, model):
        tensors = numbers_of(network)
        for key, tensor in model.items():
            tensors[key].copy_(tensor)

    def forward(self, network, inputs):
        """Return the head's input, the outputs and TabNet's penalty."""
        seen = []
        with getattr(network, self.head).register_forward_pre_hook(lambda _, x: seen.append(x[0])):
            outputs, entropy = network(inputs) if self.is_tabnet else (network(inputs), 0)
        return seen[0], outputs, -1e-3 * entropy

    def backward(self, network, client, batch, extra=None):
        inputs, targets = (part[batch] for part in self.data[client])
        z, outputs, loss = self.forward(network, inputs)
        if targets.is_floating_point():
            loss = loss + (outputs[:, 0] - targets).square().mean()
        else:
            loss = loss + functional.cross_entropy(outputs, targets)
        network.zero_grad()
        (loss + (extra(z, inputs) if extra else 0)).backward()
        if self.is_tabnet:
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)

    def batches(self, client, number, epochs=None, purpose="batches"):
        epochs = epochs or np.broadcast_to(self.settings.local_epochs, len(self.rows))[client]
        size = min(self.settings.batch_size, self.largest(client))
        return list(batches(self.seed, number, client, self.rows[client], size, epochs, purpose))

    def largest(self, client):
        return max(self.rows)

    def optimizer(self, network):
        settings = self.settings
        if settings.optimizer == "adam":
            return torch.optim.Adam(network.parameters(), settings.learning_rate)
        return torch.optim.SGD(network.parameters(), settings.learning_rate, settings.momentum)

    def fit(self, network, client, order, extra=None, before_step=lambda: None):
        optimizer = self.optimizer(network)
        for batch in order:
            self.backward(network, client, batch, extra)
            before_step()
            optimizer.step()
        return snapshot(network)

    def train(self, client, number):
        return self.fit(
            self.network(self.start(client), client), client, self.batches(client, number)
        )

    def start(self, client):
        return self.x

    def run_round(self, number):
        trained = {c: self.train(c, number) for c in self.drawn(number) if self.rows[c]}
        self.own |= trained
        if trained:
            self.aggregate(trained)

    def average(self, trained):
        return mean_of(list(trained.values()), [self.rows[c] for c in trained])

    def aggregate(self, trained):
        self.x = self.average(trained)

    def result(self, client, number):
        return self.start(client)


class FedProx(FedAvg):
    def train(self, client, number):
        network = self.network(self.x, client)
        live = numbers_of(network)

        def add_the_terms_gradient():  # after TabNet's clipping
            distance = sum((live[k] - self.x[k]).square().sum() for k in self.trainable)
            (self.settings.mu / 2 * distance).backward()

        return self.fit(network, client, self.batches(client, number), None, add_the_terms_gradient)


class Scaffold(FedAvg):
    def begin(self):
        self.c = {key: torch.zeros_like(self.x[key]) for key in self.trainable}
        self.c_i = [dict(self.c) for _ in self.clients]

    def train(self, client, number):
        network, order = self.network(self.x, client), self.batches(client, number)
        live, old, raw = numbers_of(network), self.c_i[client], []

        def correct():
            raw.append({key: live[key].grad.clone() for key in self.c})
            for key in self.c:
                live[key].grad += self.c[key] - old[key]

        y = self.fit(network, client, order, None, correct)
        length = len(order) * self.settings.learning_rate
        by_paper = {k: old[k] - self.c[k] + (self.x[k] - y[k]) / length for k in self.c}
        is_plain = self.settings.optimizer == "sgd" and not self.settings.momentum
        self.c_i[client] = by_paper if is_plain else mean_of(raw, [1] * len(raw))
        return y

    def aggregate(self, trained):
        super().aggregate(trained)
        self.c = mean_of(self.c_i, self.rows)


class FedNova(FedAvg):
    def aggregate(self, trained):
        a = {}
        for client in trained:
            velocity = a[client] = 0  # the distance covered if every gradient were 1
            for _ in self.batches(client, 1):
                velocity = self.settings.momentum * velocity + 1
                a[client] += velocity
        effective = np.average(list(a.values()), weights=[self.rows[c] for c in a])
        d = self.average({c: {k: (self.x[k] - y[k]) / a[c] for k in y} for c, y in trained.items()})
        self.x = self.average(trained) | {k: self.x[k] - effective * d[k] for k in self.trainable}


class Moon(FedAvg):
    def begin(self):
        if width := self.settings.projection:
            body, hidden = self.template.body, self.template.head.in_features
            self.template = nn.Sequential()
            self.template.body = body
            self.template.projection = nn.Sequential(
                nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, width)
            )
            self.template.head = nn.Linear(width, len(self.x["head.bias"]))
            self.template.double()

    def train(self, client, number):
        if client not in self.own:
            return super().train(client, number)
        frozen = [self.network(model, client).eval() for model in (self.x, self.own[client])]

        def contrast(z, inputs):
            others = [self.forward(network, inputs)[0].detach() for network in frozen]
            logits = torch.stack([functional.cosine_similarity(z, other) for other in others], 1)
            return (
                -self.settings.mu * (logits / self.settings.temperature).log_softmax(1)[:, 0].mean()
            )

        return self.fit(
            self.network(self.x, client), client, self.batches(client, number), contrast
        )


class ServerOptimiser(FedAvg):
    def begin(self):
        self.m, self.v = dict.fromkeys(self.trainable, 0), dict.fromkeys(self.trainable, 0)

    def aggregate(self, trained):
        new, m, v = self.average(trained), self.m, self.v
        name, beta = self.settings.algorithm, self.settings.server_momentum
        for k in self.trainable:
            delta = new[k] - self.x[k]
            if name == "fedavgm":
                step = m[k] = beta * m[k] + delta
            else:
                m[k] = beta * m[k] + (1 - beta) * delta
                if name == "fedadam":
                    v[k] = 0.99 * v[k] + 0.01 * delta**2
                else:
                    v[k] = v[k] - 0.01 * delta**2 * torch.sign(v[k] - delta**2)
                step = m[k] / (v[k].sqrt() + 1e-3)
            new[k] = self.x[k] + self.settings.server_learning_rate * step
        self.x = new


class PartlyLocal(FedAvg):
    def keys_of(self, kinds):
        modules = dict(self.template.named_modules())
        layers = {key: modules[key.rpartition(".")[0]] for key in self.x}
        first = next(layer for layer in layers.values() if isinstance(layer, nn.Linear))
        return [
            key
            for key, layer in layers.items()
            if ("norm" in kinds and isinstance(layer, nn.BatchNorm1d | nn.LayerNorm))
            or ("head" in kinds and layer is modules[self.head])
            or ("input" in kinds and layer is first)
        ]

    def start(self, client):
        return self.x | {key: self.own.get(client, self.x)[key] for key in self.local}


class FedBn(PartlyLocal):
    kind = "norm"

    def begin(self):
        self.local = self.keys_of([self.kind])

    def aggregate(self, trained):
        self.x |= {k: v for k, v in self.average(trained).items() if k not in self.local}


class FedRep(FedBn):
    kind = "head"

    def train(self, client, number):
        network = self.network(self.start(client), client)
        for_head = self.batches(client, number, self.settings.head_epochs, "head")
        for is_head, order in ((True, for_head), (False, self.batches(client, number))):
            for key, weight in network.named_parameters():
                weight.requires_grad_((key in self.local) == is_head)
            model = self.fit(network, client, order)
        return model


class PartialFed(PartlyLocal):
    def begin(self):
        self.local = self.keys_of(self.settings.personal_layers)


class AdaptivePartialFed(FedAvg):
    def begin(self):
        self.layers = list(dict.fromkeys(key.rpartition(".")[0] for key in self.x))
        self.logits = [torch.zeros(len(self.layers)).double().requires_grad_() for _ in self.rows]

    def mix(self, client, noise, number):
        pairs = torch.stack([self.logits[client] + noise, torch.zeros(len(self.layers))])
        a = dict(zip(self.layers, (pairs * math.sqrt(number)).softmax(0)[0], strict=True))
        own, shares = self.own.get(client, self.x), {k: a[k.rpartition(".")[0]] for k in self.x}
        return {k: share * self.x[k] + (1 - share) * own[k] for k, share in shares.items()}

    def train(self, client, number):
        network = self.network(self.result(client, number), client)
        optimizer, live = torch.optim.Adam([self.logits[client]], 0.01), numbers_of(network)
        random = stream(self.seed, "gates", number, client)
        for batch in self.batches(client, number, 1, "logits"):
            mix = self.mix(client, torch.tensor(random.logistic(size=len(self.layers))), number)
            self.load(network, {key: mix[key] for key in self.trainable})
            self.backward(network, client, batch)
            optimizer.zero_grad()
            torch.autograd.backward(
                [mix[key] for key in self.trainable], [live[key].grad for key in self.trainable]
            )
            if client in self.own:  # else both ends of the mix are the same, but for rounding
                optimizer.step()
        self.load(network, self.result(client, number))
        return self.fit(network, client, self.batches(client, number))

    @torch.no_grad()
    def result(self, client, number):
        return self.mix(client, 0, number)


class Finetune(FedAvg):
    def result(self, client, number):
        order = self.batches(client, number, self.settings.finetune_epochs, "finetune")
        return self.fit(self.network(self.x, client), client, order)


class PerFedAvg(FedAvg):
    def adapt(self, network, client, batch):
        self.backward(network, client, batch)
        torch.optim.SGD(network.parameters(), self.settings.adaptation_rate).step()

    def train(self, client, number):
        network = self.network(self.x, client)
        optimizer, first = self.optimizer(network), self.batches(client, number, purpose="trial")
        for one, other in zip(first, self.batches(client, number), strict=True):
            before = snapshot(network)
            self.adapt(network, client, one)
            self.backward(network, client, other)
            self.load(network, {key: before[key] for key in self.trainable})
            optimizer.step()
        return snapshot(network)

    def aggregate(self, trained):
        self.x = mean_of(list(trained.values()), [1] * len(trained))

    def result(self, client, number):
        network = self.network(self.x, client)
        for batch in self.batches(client, number, self.settings.finetune_epochs, "finetune"):
            self.adapt(network, client, batch)
        return snapshot(network)


class Apart(FedAvg):
    def start(self, client):
        return self.own.get(client, self.x)

    def aggregate(self, trained):
        pass


class Solo(Apart):
    def largest(self, client):
        return max(2, self.rows[client])


class Adcol(Apart):
    def begin(self):
        width = getattr(self.template, self.head).in_features
        random, layers = stream(self.seed, "discriminator"), []
        for before, after in pairwise([width, *self.settings.discriminator, len(self.rows)]):
            layer, bound = nn.Linear(before, after), before**-0.5
            layer.weight.data = torch.tensor(
                random.uniform(-bound, bound, (before, after)).T.copy()
            )
            layer.bias.data = torch.tensor(random.uniform(-bound, bound, after))
            layers += [layer, nn.ReLU()]
        self.discriminator = nn.Sequential(*layers[:-1])

    def train(self, client, number):
        def divergence(z, inputs):
            answer = self.discriminator(z).log_softmax(1)
            uniform = torch.full_like(answer, 1 / len(self.rows))
            return self.settings.mu * functional.kl_div(answer, uniform, reduction="batchmean")

        network = self.network(self.start(client), client)
        return self.fit(network, client, self.batches(client, number), divergence)

    def run_round(self, number):
        super().run_round(number)
        senders = [client for client in self.drawn(number) if self.rows[client]]
        networks = {c: self.network(self.own[c], c).eval() for c in senders}
        z = torch.cat([self.forward(networks[c], self.data[c][0])[0] for c in senders]).detach()
        labels = torch.tensor([c for c in senders for _ in range(self.rows[c])])
        optimizer = torch.optim.Adam(self.discriminator.parameters(), 0.001)
        for batch in batches(self.seed, number, 0, len(z), 32, 1, "server"):
            optimizer.zero_grad()
            functional.cross_entropy(self.discriminator(z[batch]), labels[batch]).backward()
            optimizer.step()
