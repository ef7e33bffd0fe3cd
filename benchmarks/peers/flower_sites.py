"""Flower over a given link with TLS, timed by the wall clock: `FedAvg`, or `FedXgbBagging`.

Clients are lasting processes that train at the same time, and do not evaluate. `start_server`
pushes each task down an open stream, whereas a SuperNode polls its SuperLink for tasks.
"""

# First, as it sets what Flower reads as it loads.
from benchmarks.peers.flower import Client, Weights, load_weights, weights_of

# isort: split

import gc
import multiprocessing
import time
from collections.abc import Callable, Mapping
from functools import partial
from multiprocessing.synchronize import Event
from typing import Any

import numpy as np
import xgboost
from flwr import client, common
from flwr.server import ServerConfig, start_server
from flwr.server.strategy import FedAvg, FedXgbBagging

from benchmarks.clock import Sample
from benchmarks.peers.isolated import receive_task, report
from benchmarks.peers.mlp import Mlp, adam

Task = Mapping[str, np.ndarray]


class TreeClient(client.Client):
    """As in Flower's XGBoost example: add a tree to the global model, and send only that tree."""

    def __init__(self, task: Task, number: int) -> None:
        own = slice(*task["bounds"][number : number + 2])
        self.rows = xgboost.DMatrix(task["features"][own], task["target"][own])
        self.settings = {
            "objective": "binary:logistic",
            "tree_method": "hist",
            "max_depth": int(task["depth"]),
            "max_bin": int(task["bins"]),
            "eta": float(task["learning_rate"]),
            "lambda": float(task["l2"]),
            "min_child_weight": float(task["min_child_weight"]),
            "nthread": 1,
        }

    def fit(self, ins: common.FitIns) -> common.FitRes:
        booster = xgboost.Booster(self.settings, [self.rows])
        if ins.parameters.tensors:
            booster.load_model(bytearray(ins.parameters.tensors[0]))
        number = booster.num_boosted_rounds() if ins.parameters.tensors else 0
        booster.update(self.rows, number)
        tree = common.Parameters([bytes(booster[number : number + 1].save_raw("json"))], "")
        return common.FitRes(common.Status(common.Code.OK, ""), tree, self.rows.num_row(), {})


def _tree_accuracy(task: Task, model: common.Parameters) -> float:
    booster = xgboost.Booster(model_file=bytearray(model.tensors[0]))
    is_positive = booster.inplace_predict(task["test_features"]) > 0.5
    return float(np.mean(is_positive == task["test_target"]))


def _network_accuracy(task: Task, network: Mlp, weights: Weights) -> float:
    load_weights(network, weights)
    return network.accuracy(task)


def _join(task: Task, number: int, is_listening: Event) -> None:
    own = Client(task, number).to_client() if "widths" in task else TreeClient(task, number)
    is_listening.wait()
    authority = str(task["authority"]).encode()
    client.start_client(
        server_address=str(task["address"]), client=own, root_certificates=authority
    )


def main() -> None:
    task = receive_task()
    clients = len(task["bounds"]) - 1
    accuracy: Callable[[Any], float]
    forking = multiprocessing.get_context("fork")
    is_listening, started = forking.Event(), 0.0

    def lap(number: int, model: Any, config: Any) -> None:
        nonlocal started
        if number:
            report(Sample(time.perf_counter() - started, accuracy(model)))
        is_listening.set()
        started = time.perf_counter()

    options: dict[str, Any] = {
        "fraction_evaluate": 0.0,
        "min_fit_clients": clients,
        "min_evaluate_clients": 0,
        "min_available_clients": clients,
        "accept_failures": False,
    }
    if "widths" in task:
        network = Mlp(task)
        adam(network.parameters(), 1.0)  # loads its modules once, for all clients
        first = common.ndarrays_to_parameters(weights_of(network))
        accuracy = partial(_network_accuracy, task, network)
        strategy = FedAvg(evaluate_fn=lap, initial_parameters=first, **options)
    else:
        first, accuracy = common.Parameters([], ""), partial(_tree_accuracy, task)
        strategy = FedXgbBagging(evaluate_function=lap, initial_parameters=first, **options)
    gc.freeze()
    for number in range(clients):
        forking.Process(target=_join, args=(task, number, is_listening), daemon=True).start()
    authority, certificate, key = (
        str(task[name]).encode() for name in ("authority", "certificate", "key")
    )
    start_server(
        server_address=str(task["server_address"]),
        config=ServerConfig(int(task["rounds"])),
        strategy=strategy,
        certificates=(authority, certificate, key),
    )


if __name__ == "__main__":
    main()
