"""From a partition's folder to a federation, and to the learner that suits it."""

import importlib
from pathlib import Path

from fedtab.data.shards import Shards
from fedtab.errors import ImpossibleError
from fedtab.federation.channel import Channel
from fedtab.federation.learner import Client, Federation
from fedtab.federation.parties import VerticalFederation
from fedtab.runs.fitting import Fit, Fitter
from fedtab.settings.base import ModelSettings
from fedtab.settings.baselines import baseline_module
from fedtab.settings.learners import learner_module, learner_obstacle


def fitter_for(
    model_type: str, settings: ModelSettings, shards: Shards, folder: Path, key: str
) -> Fitter:
    is_vertical = bool(shards.holdings)
    if reason := learner_obstacle(model_type, settings, is_vertical):
        raise ImpossibleError(reason)
    module = learner_module(model_type, settings, is_vertical)
    return Fitter(importlib.import_module(module).start, settings, folder, key)


def federation_of(shards: Shards, seed: int, threads: int) -> Federation:
    clients = [Client(*parts) for parts in shards.read_clients()]
    if holdings := shards.holdings:
        channel = Channel(len(holdings) - 1)
        return VerticalFederation(shards.schema, clients, channel, seed, threads, holdings=holdings)
    return Federation(shards.schema, clients, Channel(len(clients)), seed, threads)


def fit_shards(fitter: Fitter, shards: Shards, seed: int, threads: int) -> Fit:
    federation = federation_of(shards, seed, threads)
    if baseline := baseline_module(fitter.settings):
        return importlib.import_module(baseline).fit(fitter, federation)
    return fitter.fit(federation)
