"""Training any tree model for a few rounds."""

import importlib
from contextlib import closing

import numpy as np

from fedtab.federation.rounds import run_rounds
from fedtab.registry import MODEL_TYPES
from fedtab.settings.models import type_settings
from tests.tables import federate

MODELS = ("gbdt", "rf", "xgb")
TASKS = (2, 4, 0)  # classes; 0 is regression


def module_of(name):
    return importlib.import_module(MODEL_TYPES[name].module)


def settings_of(name, rounds=5, **changes):
    return type_settings(name)(**{"trees" if name == "rf" else "rounds": rounds}, **changes)


def train(name, federation, **changes):
    """Return the kept model and the progress."""
    settings = settings_of(name, **changes)
    with closing(module_of(name).start(federation, settings)) as learner:
        progress = run_rounds(learner, federation.channel, settings.schedule())
        return learner.model(), progress


def without_validation(schema, rows, clients=3, **options):
    return federate(schema, rows, rows.row_id % clients, np.zeros(len(rows), bool), **options)


def losses(progress):
    return [(result.valid_loss, result.valid_score) for result in progress.history]
