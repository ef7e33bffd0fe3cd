"""Algorithms from a user's file, in a simulation and with remote clients."""

from dataclasses import replace
from textwrap import dedent, indent

import numpy as np
import pytest
import torch

from fedtab.errors import FedtabError, ImpossibleError
from fedtab.nets.stack import stacks
from tests.nets.cases import (
    assert_same_models,
    federation_of,
    models_of,
    resume,
    run,
    settings_of,
    start_exact,
    states_of,
)

both = pytest.mark.parametrize("remote", [False, True])

SIZES = [40, 1, 0, 21]
SGD = {"optimizer": "sgd", "learning_rate": 0.05, "batch_size": 16}

SCAFFOLD = """
    published = ("c",)

    def start_client(self, model):
        self.memory["c_i"] = self.trainer.for_each_client(torch.zeros_like(model))

    def train_locally(self, stack, model, number):
        shift = (self.memory["c"] - self.memory["c_i"][stack.places])[:, : self.weight_count]
        return self.trainer.train(stack, model, number, lambda _, g: g.add_(shift[: len(g)]))

    def send(self, stack, model, trained):
        length = model.new_tensor(stack.steps).clamp(min=1)[:, None] * self.settings.learning_rate
        change = (model - trained) / length - self.memory["c"]
        self.memory["c_i"][stack.places] += change
        return torch.stack([trained, change, torch.ones_like(trained)], 1) * stack.rows[:, None]

    def start_server(self, model):
        self.memory["c"] = torch.zeros_like(model)

    def combine(self, model, received):
        models, change, rows = received
        self.memory["c"] += change / self.rows
        self.log["rows"] = rows[0]
        return torch.where(rows > 0, models / rows, model)
"""
MEAN_OF_UPDATES = """
    sends = "updates"

    def send(self, stack, model, trained):
        return torch.cat([trained - model, stack.rows], 1)

    def combine(self, model, received):
        self.log["senders"] = sum(2**client for client in received)
        sent = torch.stack(list(received.values()))
        return model + sent[:, -1] @ sent[:, :-1] / sent[:, -1].sum().clamp(min=1)
"""
OLD_FEDAVGM = """
    def start(self, model):
        self.memory["velocity"] = model.new_zeros(self.weight_count)

    def update(self, model, average):
        count = self.weight_count
        velocity = self.memory["velocity"].mul_(0.5).add_((average - model)[:count])
        self.log["speed"] = velocity.norm()
        return torch.cat([model[:count] + velocity, average[count:]])
"""
OLD_FEDPROX = """
    class Settings(AlgorithmSettings):
        pull: float = 0.7

    def train_locally(self, stack, model, number):
        anchor, pull = model[: self.weight_count], self.settings.pull
        return self.trainer.train(stack, model, number, lambda w, g: g.add_(pull * (w - anchor)))
"""
OLD_WARM_START = """
    def start(self, model):
        self.memory["last"] = model.repeat(self.trainer.clients, 1)

    def train_locally(self, stack, model, number):
        start = (model + self.memory["last"][stack.clients]) / 2
        trained = self.memory["last"][stack.clients] = self.trainer.train(stack, start, number)
        return trained

    def weigh(self, stack):
        return stack.rows.sqrt()
"""
FEDAVGM = {"algorithm": "fedavgm", "server_momentum": 0.5, "server_learning_rate": 1}
# The base, the class's body, and the built-in algorithm that it equals.
CLASSES = {
    "sums": ("Algorithm", SCAFFOLD, {"algorithm": "scaffold"}),
    "updates": ("Algorithm", MEAN_OF_UPDATES, {}),
    "old server": ("FedAvg", OLD_FEDAVGM, FEDAVGM),
    "old client": ("FedAvg", OLD_FEDPROX, {"algorithm": "fedprox", "mu": 0.7}),
    "old client with memory": ("FedAvg", OLD_WARM_START, None),
}


@pytest.fixture
def own(tmp_path):
    def start(body, remote=False, base="Algorithm", **changes):
        path = tmp_path / "own.py"
        head = "import torch\nfrom fedtab.algorithm import Algorithm, AlgorithmSettings, FedAvg\n"
        path.write_text(f"{head}class Own({base}):\n{indent(dedent(body), '    ')}")
        settings = settings_of("resnet", path, algorithm="own.py:Own", **SGD, **changes)
        return start_exact(federation_of(SIZES), settings, remote)

    return start


def trained(training, rounds=3):
    assert not run(training, rounds, keep_last=True).diverged
    return training


def built_in(rounds=3, **values):
    return trained(
        start_exact(federation_of(SIZES), settings_of("resnet", **SGD, **values)), rounds
    )


@pytest.mark.parametrize("participation", [1, 0.5])
@pytest.mark.parametrize("case", CLASSES)
def test_it_is_the_same_with_remote_clients_and_equals_its_built_in_twin(case, participation, own):
    base, body, twin = CLASSES[case]
    simulated, remote = (
        trained(own(body, remote, base, participation=participation)) for remote in (False, True)
    )
    assert_same_models(remote, simulated)
    assert replace(remote.clients.traffic, wire_bytes=0) == simulated.clients.traffic
    assert remote.learner.logged() == pytest.approx(simulated.learner.logged())
    assert bool(remote.learner.logged()) == ("self.log" in body)
    if twin is not None:
        assert_same_models(simulated, built_in(participation=participation, **twin))


@both
@pytest.mark.parametrize("case", ["sums", "old server", "old client"])
def test_its_sums_can_be_masked(case, remote, own):
    base, body, twin = CLASSES[case]
    training = trained(own(body, remote, base, secure_aggregation=True))
    assert training.clients.is_masked
    assert_same_models(training, built_in(**twin), 1e-5)


@both
@pytest.mark.parametrize("case", CLASSES)
def test_resuming_is_exact(case, remote, own, tmp_path):
    base, body, _ = CLASSES[case]
    first, second = (own(body, remote, base, participation=0.75) for _ in range(2))
    resume(second, states_of(trained(first, 2)), tmp_path)
    for number in (3, 4):
        assert second.learner.train_round(number) == first.learner.train_round(number)
    np.testing.assert_equal(states_of(second), states_of(first))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@both
@pytest.mark.parametrize("case", CLASSES)
def test_it_trains_on_a_gpu_as_on_the_cpu(case, remote, own):
    base, body, _ = CLASSES[case]
    on_gpu, on_cpu = (trained(own(body, remote, base, device=d)) for d in ("cuda", "cpu"))
    assert_same_models(on_gpu, on_cpu, 1e-6)


def test_an_old_round_of_its_own_runs_in_a_simulation_and_counts_its_channel(own):
    body = """
        def run_round(self, model, number):
            total = 0
            for stack in self.trainer.participants(number):
                trained = self.train_locally(stack, model, number)
                total += self.channel.sum_stacked(torch.cat([trained * stack.rows, stack.rows], 1))
            return self.channel.broadcast(total[:-1] / total[-1])
    """
    training, expected = trained(own(body, base="FedAvg")), built_in()
    assert_same_models(training, expected)
    assert training.clients.traffic == expected.clients.traffic


def test_an_old_server_half_that_needs_the_clients_rows_cannot_be_remote(own):
    body = "def start(self, model): self.sizes = self.trainer.examples.sizes"
    trained(own(body, base="FedAvg"), 1)
    with pytest.raises(ImpossibleError, match=r"`self\.trainer\.examples` outside"):
        own(body, True, "FedAvg")


@both
@pytest.mark.parametrize("sends", ["sums", "updates"])
@pytest.mark.parametrize(
    ("sent", "found"),
    [
        ("None", "NoneType"),
        ("trained.numpy()", "ndarray"),
        ("{'model': trained}", "dict"),
        ("trained.sum()", r"a tensor of shape \[\]"),
        ("trained.sum(0)", r"a tensor of shape \[\d+\]"),
        ("[*trained, model]", r"a list of \d+"),
        ("[1.0] * len(stack)", "a list that holds a float"),
        ("trained.bfloat16()", "bfloat16"),
    ],
)
def test_a_send_of_the_wrong_type_or_shape_is_refused(sent, found, sends, remote, own):
    body = f"sends = {sends!r}\ndef send(self, stack, model, trained): return {sent}"
    with pytest.raises(FedtabError, match=rf"^own\.py:Own: `send` should return .*{found}"):
        run(own(body, remote), 1)


@pytest.mark.parametrize("masks", [{}, {"secure_aggregation": True}])
@pytest.mark.parametrize(
    "sent", ["[torch.ones(n) for n in stack.sizes]", "trained[:, : stack.sizes[0]]"]
)
def test_terms_of_a_sum_that_differ_in_shape_are_refused(sent, masks, own):
    with pytest.raises(FedtabError, match="`send` should return the same shape for every client"):
        run(own(f"def send(self, stack, model, trained): return {sent}", **masks), 1)


@both
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def send(self, stack, model, trained): return trained", "Override `combine`"),
        ("sends = 'updates'", "Override `combine`"),
        ("def train_locally(self, stack, model, number): pass", "`train_locally` should return"),
        ("def combine(self, model, received): return received", "should return the next model"),
        ("def update(self, model, average): pass", "should return the next model"),
        ("published = ('c',)", "`published` names 'c'"),
    ],
)
def test_halves_that_do_not_fit_are_refused(body, message, remote, own):
    with pytest.raises(FedtabError, match=message):
        run(own(body, remote), 1)


@both
@pytest.mark.parametrize("masks", [{}, {"secure_aggregation": True}])
@pytest.mark.parametrize(
    ("sent", "total"),
    [("stack.rows[:, 0]", 62), ("list(stack.rows)", [62]), ("stack.rows > 0", [3])],
)
def test_single_numbers_lists_and_flags_add_up(sent, total, masks, remote, own):
    body = f"""
        def send(self, stack, model, trained):
            return {sent}

        def combine(self, model, received):
            self.memory["total"] = received
            return model
    """
    training = trained(own(body, remote, **masks), 1)
    assert training.learner.algorithm.memory["total"].tolist() == total


@both
def test_a_server_that_changes_an_update_in_place_leaves_the_clients_tensor_alone(remote, own):
    body = """
        sends = "updates"

        def start_client(self, model):
            self.memory["own"] = self.trainer.for_each_client(model.new_ones(2))

        def send(self, stack, model, trained):
            return [self.memory["own"][place] for place in stack.places]

        def combine(self, model, received):
            received[0].zero_()
            return model
    """
    assert trained(own(body, remote), 1).parts[0].state()["memory.own"].all()


def test_a_client_that_changes_the_model_in_place_leaves_the_others_alone(own, monkeypatch):
    body = """
        def train_locally(self, stack, model, number):
            trained = self.trainer.train(stack, model, number)
            model.zero_()
            return trained
    """
    monkeypatch.setattr(stacks, "CPU_STACK_CELLS", 1)
    assert_same_models(trained(own(body)), built_in())


@pytest.mark.parametrize(("base", "start"), [("Algorithm", "start_server"), ("FedAvg", "start")])
def test_a_server_that_returns_its_memory_leaves_the_kept_model_alone(base, start, own):
    body = f"""
        def {start}(self, model):
            self.memory["model"] = model.clone()

        def update(self, model, average):
            return self.memory["model"].copy_(average)
    """
    training = trained(own(body, base=base), 1)
    kept = models_of(training)
    training.learner.train_round(2)
    np.testing.assert_equal(models_of(training), kept)
