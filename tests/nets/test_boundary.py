"""Clients that have only a wire to the server: what they compute, and what crosses."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from tests.nets.cases import (
    ALGORITHMS,
    FEDERATED,
    assert_same_models,
    drawn,
    federation_of,
    models_of,
    run,
    settings_of,
    start_exact,
)

SIZES = [40, 1, 0, 21]
SGD = {"optimizer": "sgd", "learning_rate": 0.05, "batch_size": 16}
SOME = {"participation": 0.5, "local_epochs": [1, 2, 1, 2]}
CONDITIONS = {"all": {}, "some": SOME, "masks": {"secure_aggregation": True, **SOME}}
CASES = [
    (algorithm, condition)
    for algorithm in ALGORITHMS
    for condition in CONDITIONS
    if condition == "all" or (algorithm != "solo" and (algorithm, condition) != ("adcol", "masks"))
]


def start(algorithm, remote=True, classes=3, **changes):
    settings = settings_of("resnet", **ALGORITHMS[algorithm], **SGD | changes)
    return start_exact(federation_of(SIZES, classes), settings, remote)


def arrays_in(message):
    if isinstance(message, dict):
        message = list(message.values())
    if isinstance(message, list):
        return [array for part in message for array in arrays_in(part)]
    return [message] if isinstance(message, np.ndarray) else []


def crossed(training):
    """Every number that went either way."""
    messages = [list(exchange) for wire in training.wires for exchange in wire.log]
    return np.concatenate([array.ravel() for array in arrays_in(messages)])


def has_crossed(numbers, seen, scales=(1,)):
    """For each number other than 0, whether a message held it, times one of the scales."""
    seen, numbers = np.sort(seen), np.ravel(numbers)
    wanted = np.outer(scales, numbers[np.abs(numbers) > 1e-9])
    margin = 1e-13 * np.abs(wanted)
    assert wanted.size
    return (np.searchsorted(seen, wanted - margin) < np.searchsorted(seen, wanted + margin)).any(0)


@pytest.mark.parametrize(("algorithm", "condition"), CASES)
def test_remote_clients_give_the_simulations_model_and_counts(algorithm, condition):
    classes = 3 * (CASES.index((algorithm, condition)) % 2)
    simulated, remote = (
        start(algorithm, r, classes, **CONDITIONS[condition]) for r in (False, True)
    )
    expected, history = (run(each, 3, keep_last=True).history for each in (simulated, remote))
    # Masks round to 2**-24, and a last bit decides which way.
    tolerance = 1e-6 if condition == "masks" else 1e-9
    assert_same_models(remote, simulated, tolerance)
    assert len(history) == 3
    for ours, theirs in zip(history, expected, strict=True):
        assert astuple(ours)[:3] == pytest.approx(astuple(theirs)[:3], rel=tolerance)
        assert ours.logged == pytest.approx(theirs.logged, rel=tolerance)
        assert (ours.bytes_up, ours.bytes_down) == (theirs.bytes_up, theirs.bytes_down)
    assert replace(remote.clients.traffic, wire_bytes=0) == simulated.clients.traffic


@pytest.mark.parametrize("valid", [0, 2])
@pytest.mark.parametrize("algorithm", ["fedavg", "fedbn", "solo"])
def test_clients_without_validation_rows_give_the_simulations_model(algorithm, valid):
    masks = {} if algorithm == "solo" else {"secure_aggregation": True}
    settings = settings_of("resnet", algorithm=algorithm, **SGD, **masks)
    simulated, remote = (
        start_exact(federation_of(SIZES, valid=valid), settings, remote) for remote in (False, True)
    )
    expected, progress = run(simulated, 2), run(remote, 2)
    assert progress.best_loss == pytest.approx(expected.best_loss, rel=1e-6)
    assert_same_models(remote, simulated, 1e-6)
    assert replace(remote.clients.traffic, wire_bytes=0) == simulated.clients.traffic


def test_the_partial_rounds_draw_and_leave_out_the_empty_client():
    draws = [drawn(federation_of(SIZES), settings_of("mlp", **SOME), n) for n in (1, 2, 3)]
    assert {SIZES.index(0) in draw for draw in draws} == {True, False}


@pytest.mark.parametrize("algorithm", FEDERATED)
def test_the_counted_bytes_are_those_of_the_arrays_that_crossed(algorithm):
    training = start(algorithm, **SOME)
    run(training, 2)
    requests, replies = zip(*(each for wire in training.wires for each in wire.log), strict=True)
    down, up = (sum(a.nbytes for a in arrays_in(list(side))) for side in (requests, replies))
    assert (training.clients.traffic.bytes_down, training.clients.traffic.bytes_up) == (down, up)


@pytest.mark.parametrize(
    ("algorithm", "private"),
    [("fedbn", ("norm.", "body.3.")), ("fedrep", ("head.",)), ("adcol", ("",)), ("solo", ("",))],
)
def test_personal_layers_do_not_cross_until_the_study_fetches_the_models(algorithm, private):
    training = start(algorithm)
    run(training, 2, keep_last=True)
    during = crossed(training)
    initial = training.parts[0].stacked.to_arrays(training.parts[0].stacked.initial)
    model = models_of(training)[0]
    keys = [key for key in initial if any(part in key for part in private)]
    own = np.concatenate([model[k][np.abs(model[k] - initial[k]) > 1e-9] for k in keys])
    assert not has_crossed(own, during, (1, SIZES[0])).any()
    assert has_crossed(own, crossed(training)).all()


def test_a_fine_tuned_model_does_not_cross():
    training = start("finetune")
    run(training, 2)
    part = training.parts[0]
    own = part.latest[0][(part.latest[0] - part.model).abs() > 1e-9]
    assert not has_crossed(own, crossed(training), (1, SIZES[0])).any()


def test_the_logits_of_adaptive_partialfed_do_not_cross():
    training = start("adaptive")
    run(training, 2)
    assert not has_crossed(
        training.parts[0].state()["memory.logits"], crossed(training), (1, SIZES[0])
    ).any()


def test_of_a_clients_variate_only_the_weighted_change_crosses():
    training, variates = start("scaffold"), []
    for number in (1, 2):
        training.learner.train_round(number)
        variates.append(training.parts[0].state()["memory.own"])
    assert not has_crossed(variates[1], crossed(training), (1, SIZES[0])).any()
    assert has_crossed(variates[1] - variates[0], crossed(training), [SIZES[0]]).all()


@pytest.mark.parametrize("algorithm", ["fedavgm", "fedadam", "fedyogi"])
def test_the_servers_optimiser_stays_with_the_server(algorithm):
    training = start(algorithm)
    run(training, 2)
    memory = np.concatenate([*training.learner.algorithm.state().values()])
    assert not has_crossed(memory, crossed(training)).any()
    assert [part.state() for part in training.parts] == [{}] * len(SIZES)


@pytest.mark.parametrize("optimiser", [{"optimizer": "adam"}, {"momentum": 0.5}])
def test_a_clients_optimiser_adds_nothing_to_a_rounds_messages(optimiser):
    training = start("fedavg", **optimiser)
    training.learner.train_round(1)
    (train, sent), (validate, sums) = training.wires[0].log[-2:]
    size = len(training.learner.current)
    assert [train[-1][1], *(call[1] for call in validate)] == [
        "train_and_sum",
        "use_model",
        "validate",
    ]
    assert [a.shape for a in arrays_in([train[-1], sent, validate, sums])] == [
        (size + 1,),
        (size,),
        (3,),
    ]
