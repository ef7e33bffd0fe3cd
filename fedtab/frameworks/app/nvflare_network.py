"""A network under NVFlare's FedAvg controller, with clients on its Client API."""

import logging
import time
from pathlib import Path

import nvflare.client as flare
from nvflare.app_common.executors.client_api_executor import ClientAPIExecutor
from nvflare.app_common.workflows.fedavg import FedAvg
from nvflare.job_config.api import FedJob

from . import network, project

POLL_SECONDS = 0.02


def _ready(client: int) -> Path:
    return project.output() / "workspace" / f"ready-{client}"


class Controller(FedAvg):
    def load_model(self) -> flare.FLModel:
        while not all(_ready(client).exists() for client in range(self.num_clients)):
            time.sleep(POLL_SECONDS)
        project.end_round(0)
        return flare.FLModel(params=network.first_weights())

    def save_model(self, model: flare.FLModel) -> None:
        if model.meta["nr_aggregated"] < self.num_clients:
            raise RuntimeError(f"Round {self.current_round + 1} lacks a client's weights")
        network.write_round(self.current_round + 1, model.params)
        if self.current_round + 1 == self.num_rounds:
            (project.output() / "workspace" / "finished").touch()


def train() -> None:
    """A client's script."""
    flare.init()
    client = int(flare.get_site_name().removeprefix("site-"))
    try:
        model, examples = network.Model(), network.Examples(client)
        model.optimizer(model.parameters())  # the first one loads much of PyTorch
    except ImportError:  # the only kind that NVFlare does not log
        logging.exception("A client could not start")
        raise
    _ready(client).touch()
    while flare.is_running():
        received = flare.receive()
        model.load(received.params)
        network.train_locally(model, examples, received.current_round + 1)
        weight = {"NUM_STEPS_CURRENT_ROUND": len(examples)}
        flare.send(flare.FLModel(params=model.weights(), meta=weight))


def add_to(job: FedJob) -> None:
    config = project.config()
    job.to_server(
        Controller(
            num_clients=config["clients"],
            num_rounds=config["rounds"],
            persistor_id="",
            task_check_period=POLL_SECONDS,
        )
    )
    # NVFlare runs a script outside any package, where relative imports fail.
    (script := project.output() / "client.py").write_text(
        f"import {__name__}\n\n{__name__}.train()\n"
    )
    job.add_file_to_clients(str(script))
    job.to_clients(ClientAPIExecutor("in_process", task_script_path=script.name))


def finish() -> None:
    """The controller has written every round."""
