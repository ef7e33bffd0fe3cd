"""The three networks at small sizes, and federations with awkward clients."""

import numpy as np
import torch

from fedtab.nets import linear, mlp, resnet, tabnet
from fedtab.nets.learner import start_learner
from fedtab.settings.models import model_settings
from tests.tables import federate, make_table

NETWORKS = {
    "mlp": (mlp, mlp.Mlp, {"hidden": (12, 9)}),
    "resnet": (resnet, resnet.ResNet, {"hidden": (10, 7), "width": 6}),
    "tabnet": (tabnet, tabnet.TabNet, {"n_d": 5, "n_a": 3, "n_steps": 2}),
}
_TYPES = {**NETWORKS, "linear": (linear, linear.Linear, {})}


def module_of(name):
    return _TYPES[name][0]


def settings_of(name, **changes):
    return model_settings(name, {"device": "cpu", **_TYPES[name][2], **changes})


def exact_learner(name, federation, settings):
    return start_learner(federation, settings, _TYPES[name][1], torch.float64)


def federation_of(sizes, classes=3, valid=30, seed=0):
    """Clients with exactly these numbers of training rows; validation rows are dealt in turn."""
    schema, rows = make_table(sum(sizes) + valid, classes)
    owner = np.concatenate([np.repeat(np.arange(len(sizes)), sizes), np.arange(valid) % len(sizes)])
    return federate(schema, rows, owner, rows.row_id >= sum(sizes), len(sizes), seed)


def arrays_of(learner):
    learner.keep()
    return learner.model().arrays()


def weights_of(learner):
    return {k: v for k, v in arrays_of(learner).items() if not k.startswith("encoding.")}
