"""The three networks at small sizes, and federations with awkward clients."""

import numpy as np
import torch

from fedtab.features.agreement import agree_on_encoding
from fedtab.features.statistics import ColumnStatistics
from fedtab.federation.learner import PersonalModels
from fedtab.federation.rounds import Participation, run_rounds
from fedtab.nets import client
from fedtab.nets.server import NetLearner
from fedtab.nets.solo import StackedSolo
from fedtab.registry import NET_ALGORITHMS
from fedtab.settings.base import Schedule
from fedtab.settings.models import model_settings
from tests.federations import Training, connect, federate
from tests.tables import make_table

NETWORKS = {
    "mlp": {"hidden": (12, 9)},
    "resnet": {"hidden": (10, 7), "width": 6},
    "tabnet": {"n_d": 5, "n_a": 3, "n_steps": 2},
}
# Those in which each client trains a model. fedsgd has tests of its own.
LOCAL = [name for name in NET_ALGORITHMS if name not in ("centralised", "fedsgd")]
ALGORITHMS = {name: {"algorithm": name} for name in LOCAL}
ALGORITHMS["fedrep"]["head_epochs"] = 2
ALGORITHMS["adaptive"] = {"algorithm": "partialfed", "personal_layers": "adaptive"}
ALGORITHMS["projected"] = {"algorithm": "moon", "projection": 5}
FEDERATED = [name for name in ALGORITHMS if name != "solo"]


def settings_of(name, algorithm_file=None, **changes):
    values = {"device": "cpu", **NETWORKS.get(name, {}), **changes}
    return model_settings(name, values, algorithm_file)


def federation_of(sizes, classes=3, valid=30, seed=0):
    """Clients with exactly these numbers of training rows; validation rows are dealt in turn."""
    schema, rows = make_table(sum(sizes) + valid, classes)
    owner = np.concatenate([np.repeat(np.arange(len(sizes)), sizes), np.arange(valid) % len(sizes)])
    return federate(schema, rows, owner, rows.row_id >= sum(sizes), len(sizes), seed)


def start_exact(cohort, settings, remote=False):
    """Start both sides in float64."""
    if settings.algorithm == "solo":
        from fedtab.runs.server.solo import (
            SoloLearner,  # it needs pyarrow, unlike the tests for CUDA
        )

        sides = connect(cohort, lambda own: StackedSolo(own, settings, torch.float64), remote)
        learner = SoloLearner(sides[0], settings)
    else:
        sides = connect(cohort, lambda own: client.start(own, settings), remote)
        learner = NetLearner(sides[0], settings, torch.float64)
    federation, parts, wires = sides
    return Training(learner, federation.clients, parts, wires, settings)


def run(training, rounds, **schedule):
    return run_rounds(training.learner, training.clients, Schedule(rounds, **schedule))


def drawn(cohort, settings, number):
    return Participation(cohort.clients, settings.participation, cohort.seed).drawn(number)


def asking(cohort):
    """The clients, as the server has them while it agrees on the batch size and the encoding."""
    return connect(cohort, ColumnStatistics)[0].clients


def encoding_of(cohort, bins=0):
    rows = sum(len(shard.train) for shard in cohort.shards)
    return agree_on_encoding(asking(cohort), cohort.schema, rows, bins)


def members_of(result, clients):
    return result.models if isinstance(result, PersonalModels) else [result] * clients


def arrays_of(learner):
    learner.keep()
    return learner.model().arrays()


def weights_of(learner):
    return {k: v for k, v in arrays_of(learner).items() if not k.startswith("encoding.")}


def models_of(training):
    """The arrays of each client's kept model, or None if it has none."""
    members = members_of(training.learner.model(), training.clients.count)
    return [model and model.arrays() for model in members]


def assert_same_models(ours, theirs, tolerance=1e-9):
    for one, other in zip(models_of(ours), models_of(theirs), strict=True):
        assert list(one or ()) == list(other or ())
        for key in one or ():
            np.testing.assert_allclose(one[key], other[key], tolerance, tolerance, err_msg=key)


def states_of(training):
    """The server's state, then each client object's."""
    _deliver(training)
    return [side.state() for side in (training.learner, *training.parts)]


def resume(training, states, folder):
    """Give each side its own state, by way of a file."""
    _deliver(training)
    for side, state in zip((training.learner, *training.parts), states, strict=True):
        side.resume(through_a_file(state, folder))


def through_a_file(arrays, folder):
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)
    return dict(np.load(folder / "arrays.npz", allow_pickle=False))


def _deliver(training):
    """What a remote client is told travels with the next request, so make one."""
    with training.clients.uncounted():
        if training.settings.algorithm == "solo":
            training.clients.sum("sum_targets", 0.0)
        else:
            training.clients.sum("count_rows")
