"""Flower: `start_server` with its `FedAvg`, and a lasting process per client, on loopback.

Clients train one at a time, so that they do not evict each other from the processor's caches, and
they do not evaluate. Flower's simulation engine is not used, as Ray listens beyond loopback.
"""

import os

# Flower reads these as it loads.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
os.environ["FLWR_LOG_LEVEL"] = "ERROR"
os.environ["no_grpc_proxy"] = "127.0.0.1"  # noqa: SIM112 (gRPC's own spelling)

import gc
import multiprocessing
import socket
from collections.abc import Mapping
from multiprocessing.synchronize import Event
from typing import Any

import numpy as np
import torch
from flwr.client import NumPyClient, start_client
from flwr.common import ndarrays_to_parameters
from flwr.server import Server, ServerConfig, SimpleClientManager, start_server
from flwr.server.strategy import FedAvg

from benchmarks.clock import Sample, Stopwatch
from benchmarks.peers.isolated import receive_task, report
from benchmarks.peers.mlp import Mlp, adam, shuffled_rows

Weights = list[np.ndarray]


class Client(NumPyClient):
    def __init__(self, task: Mapping[str, np.ndarray], number: int) -> None:
        self.task, self.number, self.network = task, number, Mlp(task)

    def fit(self, parameters: Weights, config: Any) -> tuple[Weights, int, dict[str, Any]]:
        load_weights(self.network, parameters)
        optimizer = adam(self.network.parameters(), float(self.task["learning_rate"]))
        inputs, targets = shuffled_rows(self.task, self.number)
        size = int(self.task["batch_size"])
        for batch in zip(inputs.split(size), targets.split(size), strict=True):
            optimizer.zero_grad()
            self.network.loss(*batch).backward()
            optimizer.step()
        return weights_of(self.network), len(targets), {}

    def join(self, address: str, is_listening: Event) -> None:
        torch.manual_seed(self.number)
        is_listening.wait()
        start_client(server_address=address, client=self.to_client(), insecure=True)


def weights_of(network: Mlp) -> Weights:
    return [tensor.numpy() for tensor in network.state_dict().values()]


def load_weights(network: Mlp, weights: Weights) -> None:
    network.load_state_dict(
        dict(zip(network.state_dict(), map(torch.tensor, weights), strict=True))
    )


def main() -> None:
    task = receive_task()
    network, clients = Mlp(task), len(task["bounds"]) - 1
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    # Forking after the first optimiser has loaded its modules saves each client those seconds.
    adam(network.parameters(), 1.0)
    gc.freeze()
    forking = multiprocessing.get_context("fork")
    is_listening = forking.Event()
    for number in range(clients):
        join = Client(task, number).join
        forking.Process(target=join, args=(address, is_listening), daemon=True).start()
    watch = Stopwatch(descendants=True)

    def lap(number: int, weights: Weights, config: Any) -> None:
        if number == 0:
            is_listening.set()
            return
        seconds = watch.read()
        load_weights(network, weights)
        report(Sample(seconds, network.accuracy(task)))
        watch.restart()

    strategy = FedAvg(
        fraction_evaluate=0.0,
        min_fit_clients=clients,
        min_evaluate_clients=0,
        min_available_clients=clients,
        evaluate_fn=lap,
        accept_failures=False,
        initial_parameters=ndarrays_to_parameters(weights_of(network)),
    )
    server = Server(client_manager=SimpleClientManager(), strategy=strategy)
    server.set_max_workers(1)
    start_server(server_address=address, server=server, config=ServerConfig(int(task["rounds"])))


if __name__ == "__main__":
    main()
