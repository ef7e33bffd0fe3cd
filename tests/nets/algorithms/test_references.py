"""Every algorithm against its client-by-client reference, in float64."""

import numpy as np
import pytest
import torch

from fedtab.federation.learner import PersonalModels
from fedtab.nets.stack import stacks
from tests.nets.algorithms import references as by_hand
from tests.nets.cases import LOCAL, NETWORKS, drawn, federation_of, settings_of, start_exact

SIZES = [17, 0, 40, 1, 26, 9]
CONDITIONS = {"optimizer": "sgd", "learning_rate": 0.05, "batch_size": 16, "participation": 0.7}
CONDITIONS["local_epochs"] = [2, 1, 1, 2, 1, 2]
SERVER = {"server_learning_rate": 0.02, "server_momentum": 0.7}
ADAM = {"optimizer": "adam", "learning_rate": 0.01}
CASES = {
    "fedavg": (by_hand.FedAvg, {"momentum": 0.5}),
    "fedprox": (by_hand.FedProx, {"mu": 0.7}),
    "scaffold": (by_hand.Scaffold, {}),
    "fednova": (by_hand.FedNova, {"momentum": 0.5}),
    "moon": (by_hand.Moon, {"mu": 2, "temperature": 0.3}),
    "fedavgm": (by_hand.ServerOptimiser, {"server_learning_rate": 0.8}),
    "fedadam": (by_hand.ServerOptimiser, SERVER),
    "fedyogi": (by_hand.ServerOptimiser, SERVER),
    "fedbn": (by_hand.FedBn, {"norm": "batch"}),
    "partialfed": (by_hand.PartialFed, {}),
    "partialfed adaptive": (by_hand.AdaptivePartialFed, {"personal_layers": "adaptive"}),
    "per-fedavg": (by_hand.PerFedAvg, {"adaptation_rate": 0.1, "finetune_epochs": 2}),
    "fedrep": (by_hand.FedRep, {"head_epochs": 2}),
    "adcol": (by_hand.Adcol, {"mu": 2, "discriminator": [7]}),
    "finetune": (by_hand.Finetune, {"finetune_epochs": 2}),
    "solo": (by_hand.Solo, {}),
}
WITHOUT_A_GLOBAL_MODEL = ("fedbn", "fedrep", "adcol", "solo")


def assert_matches(case, name, classes, **changes):
    kind, special = CASES[case]
    values = {"algorithm": case.split()[0], **CONDITIONS, **special, **changes}
    if case == "solo":
        del values["participation"]
    # Without validation rows, SOLO keeps the last round like its reference.
    federation = federation_of(SIZES, classes, valid=0 if case == "solo" else 30, seed=2)
    training = start_exact(federation, settings_of(name, **values))
    learner, reference = training.learner, kind(*training.parts)
    initial = reference.x.copy()
    for number in (1, 2, 3):
        learner.train_round(number)
        reference.run_round(number)
    learner.keep()
    result = learner.model()
    models = result.models if isinstance(result, PersonalModels) else [result]
    assert [model is None for model in models[1:2]] in ([], [case in WITHOUT_A_GLOBAL_MODEL])
    for client, model in enumerate(models):
        if model is not None:
            expected, arrays = reference.result(client, 3), model.arrays()
            ours = np.concatenate([arrays[key].ravel() for key in initial])
            theirs = torch.cat([expected[key].flatten() for key in initial])
            np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-7, err_msg=f"{client=}")
            moved = max((expected[key] - initial[key]).abs().max() for key in initial)
            # Standardised by itself, a lone row is all zeros.
            assert moved > 1e-3 or (case, SIZES[client]) == ("solo", 1)


def test_no_algorithm_lacks_a_reference():
    assert {case.split()[0] for case in CASES} == set(LOCAL)


def test_the_draws_have_clients_that_return_that_come_late_and_that_pause():
    cohort, settings = federation_of(SIZES, seed=2), settings_of("mlp", **CONDITIONS)
    first, second, third = (set(drawn(cohort, settings, number)) - {1} for number in (1, 2, 3))
    assert first & second and second - first and (first & third) - second


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("case", CASES)
def test_three_rounds_match(case, name):
    # Each algorithm and each network meets both tasks.
    is_regression = (list(CASES).index(case) + list(NETWORKS).index(name)) % 2
    assert_matches(case, name, classes=0 if is_regression else 3)


@pytest.mark.parametrize(
    ("case", "name", "changes"),
    [
        ("scaffold", "mlp", ADAM),
        ("scaffold", "mlp", {"momentum": 0.5}),
        ("fednova", "resnet", {"momentum": 0}),
        ("fedprox", "mlp", ADAM),
        ("fedrep", "mlp", ADAM),
        ("per-fedavg", "mlp", ADAM),
        ("moon", "resnet", {"projection": 5}),
        ("partialfed", "tabnet", {"personal_layers": ["input"]}),
        ("partialfed", "resnet", {"personal_layers": ["norm"], "norm": "layer"}),
        ("scaffold", "linear", {}),
        ("partialfed adaptive", "linear", {}),
    ],
)
def test_other_settings_match(case, name, changes):
    assert_matches(case, name, 3, **changes)


@pytest.mark.parametrize("case", ["scaffold", "moon", "adcol", "partialfed adaptive"])
def test_stacks_of_one_client_match(case, monkeypatch):
    monkeypatch.setattr(stacks, "CPU_STACK_CELLS", 1)
    monkeypatch.setattr("fedtab.nets.network._EVALUATION_CELLS", 1)
    assert_matches(case, "mlp", 3)
