"""Flower: `start_server` with one of its strategies, and a lasting process for each client.

Its simulation engine is not used, as Ray listens beyond loopback. Nor are SuperNodes, which poll
for tasks and start a process for each. With FEDTAB_CERTIFICATES, a folder that holds
authority.pem, server.pem and server.key, the link has TLS.
"""

import os

# Flower reads these as it loads.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
os.environ["FLWR_LOG_LEVEL"] = "ERROR"
os.environ["no_grpc_proxy"] = "127.0.0.1"  # noqa: SIM112 (gRPC's own spelling)

import gc
import json
import multiprocessing
import sys
import threading
from multiprocessing.connection import wait
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

from flwr import common
from flwr.client import Client, NumPyClient, start_client
from flwr.server import Server, ServerConfig, SimpleClientManager, start_server, strategy

from . import project


class NetworkClient(NumPyClient):
    def __init__(self, model: Any, number: int) -> None:
        from . import network

        self.model, self.examples = model, network.Examples(number)

    def fit(self, parameters: Any, config: Any) -> tuple[Any, int, dict[str, Any]]:
        from . import network

        self.model.load(dict(zip(self.model.names, parameters, strict=True)))
        mu = config.get("proximal_mu", 0.0)
        network.train_locally(self.model, self.examples, config["round"], mu)
        return list(self.model.weights().values()), len(self.examples), {}


class TreeClient(Client):
    """It adds a tree to the global model, and sends only that tree."""

    def __init__(self, number: int) -> None:
        options = project.config()["options"]
        self.settings = options["xgboost"] | {"learning_rate": options["learning_rates"][number]}
        self.rows = _matrix(number)

    def fit(self, ins: common.FitIns) -> common.FitRes:
        import xgboost

        booster, done = xgboost.Booster(self.settings, [self.rows]), 0
        if ins.parameters.tensors:
            booster.load_model(bytearray(ins.parameters.tensors[0]))
            done = booster.num_boosted_rounds()
        booster.update(self.rows, done)
        tree = common.Parameters([bytes(booster[done : done + 1].save_raw("json"))], "")
        return common.FitRes(common.Status(common.Code.OK, ""), tree, self.rows.num_row(), {})


def _matrix(client: int) -> Any:
    import xgboost

    own, types = project.rows(client), project.config()["options"]["feature_types"]
    return xgboost.DMatrix(
        own["inputs"], own["targets"], feature_types=types, enable_categorical=True
    )


def _write_trees(model: bytes) -> None:
    import xgboost

    (project.output() / "model.json").write_bytes(model)
    expected = xgboost.Booster(model_file=bytearray(model)).predict(_matrix(0))
    trees = json.loads(model)["learner"]["gradient_booster"]["model"]["trees"]
    intercept = project.config()["options"]["intercept"]
    project.write_trees(trees, intercept, expected[: project.CHECKED_ROWS, None])


def _for_networks() -> tuple[list[Client], dict[str, Any]]:
    """The clients, and the strategy's arguments."""
    from . import network

    model = network.Model()
    model.optimizer(model.parameters())  # loads its modules once, for all clients

    def after_round(number: int, weights: Any, _: Any) -> None:
        if number:
            network.write_round(number, dict(zip(model.names, weights, strict=True)))

    count = project.config()["clients"]
    first = common.ndarrays_to_parameters(list(model.weights().values()))
    clients = [NetworkClient(model, number).to_client() for number in range(count)]
    return clients, {"initial_parameters": first, "evaluate_fn": after_round}


def _for_trees() -> tuple[list[Client], dict[str, Any]]:
    config = project.config()

    def after_round(number: int, model: common.Parameters, _: Any) -> None:
        if number:
            project.end_round(number)
        if number == config["rounds"]:
            _write_trees(model.tensors[0])

    clients = [TreeClient(number) for number in range(config["clients"])]
    first = common.Parameters([], "")
    return [*clients], {"initial_parameters": first, "evaluate_function": after_round}


def _join(client: Client, port: int, authority: bytes | None, is_listening: Event) -> None:
    is_listening.wait()
    start_client(
        server_address=f"{project.HOST}:{port}",
        client=client,
        root_certificates=authority,
        insecure=authority is None,
    )


def _end_with_a_failed_client(processes: list[Any], is_over: threading.Event) -> None:
    """The server would wait for it for a day."""
    while processes := [process for process in processes if process.exitcode != 0]:
        if failed := [process.exitcode for process in processes if process.exitcode]:
            if is_over.is_set():  # Python ends the clients that are left
                return
            print(f"Error: a client's process ended with status {failed[0]}", file=sys.stderr)
            os._exit(1)
        wait([process.sentinel for process in processes])


def main() -> None:
    config, (port, dialled) = project.config(), project.ports()
    clients, arguments = _for_networks() if "network" in config else _for_trees()
    certificates: Any = None
    if folder := os.environ.get("FEDTAB_CERTIFICATES"):
        names = "authority.pem", "server.pem", "server.key"
        certificates = tuple(Path(folder, name).read_bytes() for name in names)

    gc.freeze()  # so that the clients go on sharing the libraries' memory
    forking = multiprocessing.get_context("fork")
    is_listening, authority = forking.Event(), certificates and certificates[0]
    processes = [
        forking.Process(target=_join, args=(client, dialled, authority, is_listening), daemon=True)
        for client in clients
    ]
    for process in processes:
        process.start()
    watched = processes, (is_over := threading.Event())
    threading.Thread(target=_end_with_a_failed_client, args=watched, daemon=True).start()

    manager = SimpleClientManager()

    def instructions(number: int) -> dict[str, Any]:
        if number == 1:
            is_listening.set()
            manager.wait_for(len(clients))
            project.end_round(0)
        return {"round": number}

    chosen = getattr(strategy, config["options"]["strategy"])(
        fraction_evaluate=0.0,
        min_fit_clients=len(clients),
        min_evaluate_clients=0,
        min_available_clients=len(clients),
        on_fit_config_fn=instructions,
        accept_failures=False,
        **arguments,
        **config["options"]["arguments"],
    )
    server = Server(client_manager=manager, strategy=chosen)
    # Clients that share a core would evict each other from its caches.
    server.set_max_workers(int(os.environ.get("FEDTAB_CLIENTS_AT_ONCE", config["threads"])))
    start_server(
        server_address=f"{project.HOST}:{port}",
        server=server,
        config=ServerConfig(config["rounds"]),
        certificates=certificates,
    )
    is_over.set()


if __name__ == "__main__":
    main()
