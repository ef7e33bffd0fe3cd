"""Training any tree model for a few rounds."""

import importlib
import io
from contextlib import closing

import numpy as np

from fedtab.federation.learner import joined_details
from fedtab.settings.learners import restoring_module
from fedtab.settings.models import type_settings
from tests.federations import federate, start

MODELS = ("gbdt", "rf", "xgb")
TASKS = (2, 4, 0)  # classes; 0 is regression


def module_of(name):
    """The server's module, which has `restore`."""
    return importlib.import_module(restoring_module(settings_of(name)))


def settings_of(name, rounds=5, **changes):
    return type_settings(name)(**{"trees" if name == "rf" else "rounds": rounds}, **changes)


def started(name, cohort, remote=False, **changes):
    return closing(start(cohort, settings_of(name, **changes), remote))


def train(name, cohort, remote=False, **changes):
    """Return the kept model and the progress."""
    with started(name, cohort, remote, **changes) as training:
        progress = training.run()
        return training.learner.model(), progress


def without_validation(schema, rows, clients=3, **options):
    return federate(schema, rows, rows.row_id % clients, np.zeros(len(rows), bool), **options)


def losses(progress):
    return [(result.valid_loss, result.valid_score) for result in progress.history]


def details_of(training):
    return joined_details(*(side.details() for side in (*training.parts, training.learner)))


def through_a_file(arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    file.seek(0)
    return dict(np.load(file, allow_pickle=False))


def state_of(training):
    """The checkpoints of the server and of each client object."""
    return [through_a_file(side.state()) for side in (training.learner, *training.parts)]


def resume(training, state):
    for side, own in zip((training.learner, *training.parts), state, strict=True):
        side.resume(own)
