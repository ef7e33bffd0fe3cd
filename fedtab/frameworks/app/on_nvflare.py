"""Export an NVFlare job to output/job, and run it in NVFlare's simulator."""

import json
import multiprocessing
import os
import shutil
import sys
import tempfile
from argparse import Namespace
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil
from nvflare.fuel.f3.mpm import MainProcessMonitor
from nvflare.job_config.api import FedJob
from nvflare.private.fed.app.deployer.simulator_deployer import SimulatorDeployer
from nvflare.private.fed.app.simulator.simulator_runner import SimulatorRunner

from . import project

POLL_SECONDS = 0.05
START_SECONDS = 3600  # many clients on few cores take long to load their libraries
RECORD = "NVFlare logs "

# Its default level writes several lines for every message, to four files.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"timed": {"format": RECORD + "%(created)f\n%(message)s"}},
    "handlers": {
        "console": {"class": "logging.StreamHandler"},
        "errors": {
            "class": "logging.FileHandler",
            "level": "ERROR",
            "formatter": "timed",
            "filename": "errors.txt",
        },
    },
    "loggers": {"root": {"level": "WARNING", "handlers": ["console", "errors"]}},
}


class _Deployer(SimulatorDeployer):
    """Takes the project's ports, for which the simulator has no setting."""

    def _create_simulator_server_config(self, *arguments: Any) -> Any:
        server = super()._create_simulator_server_config(*arguments)
        server["service"]["target"] = f"{project.HOST}:{project.ports()[0]}"
        return server

    def _create_simulator_client_config(self, *arguments: Any) -> Any:
        client, context = super()._create_simulator_client_config(*arguments)
        client["servers"][0]["service"]["target"] = f"{project.HOST}:{project.ports()[1]}"
        return client, context


class _Simulator(SimulatorRunner):
    def _generate_args(self, *arguments: Any) -> Namespace:
        generated = super()._generate_args(*arguments)
        generated.set.append(f"simulator_worker_timeout={START_SECONDS}")
        return generated


def _export(job: FedJob) -> None:
    for module in Path(__file__).parent.glob("*.py"):
        job.add_file_to_server(str(module), "app")
        job.add_file_to_clients(str(module), "app")
    job.to_server({"server": {"task_request_interval": POLL_SECONDS}})
    job.export_job(str(project.output()))


def _simulate(workspace: Path) -> None:
    clients = project.config()["clients"]
    (workspace / "local").mkdir(parents=True, exist_ok=True)
    (workspace / "local" / "log_config.json").write_text(json.dumps(LOGGING))
    tempfile.tempdir = str(project.output())  # it is killed before it can tidy up
    simulator = _Simulator(
        str(project.output() / "job"),
        str(workspace),
        clients=",".join(f"site-{client}" for client in range(clients)),
        threads=clients,  # with fewer, it starts a process for every task
        max_clients=clients,
    )
    simulator.deployer.close()
    simulator.deployer = _Deployer()
    sys.exit(MainProcessMonitor.run(simulator.simulator_run_main, str(workspace)))


def _first_error(workspace: Path) -> str | None:
    texts = [path.read_text() for path in workspace.glob("*/errors.txt")]
    records = [record for text in texts for record in text.split(RECORD) if record.strip()]
    # The cause ends a Python traceback, but comes before one of XGBoost's.
    return min(records).split("Stack trace:")[0].strip().splitlines()[-1] if records else None


def main() -> None:
    # gRPC, between XGBoost and NVFlare, would send even loopback traffic to a proxy.
    os.environ["no_grpc_proxy"] = project.HOST  # noqa: SIM112 (gRPC's own spelling)
    kind = "network" if "network" in project.config() else "trees"
    model = import_module(f".nvflare_{kind}", __package__)
    workspace = project.output() / "workspace"
    shutil.rmtree(workspace, ignore_errors=True)
    finished = workspace / "finished"  # made by `model`, once its results are written
    project.ports()  # settled before other processes ask
    job = FedJob("job", min_clients=project.config()["clients"])
    model.add_to(job)
    _export(job)

    # After an error, NVFlare may wait for ever, go on without a client, or exit with 0.
    simulator = multiprocessing.get_context("fork").Process(target=_simulate, args=[workspace])
    simulator.start()
    try:
        while simulator.is_alive() and not finished.exists() and not _first_error(workspace):
            simulator.join(0.2)
        if not finished.exists():
            failure = _first_error(workspace) or f"its simulator ended with {simulator.exitcode}"
            sys.exit(f"NVFlare failed: {failure}")
    finally:  # its own shutdown sleeps for seconds
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
    model.finish()


if __name__ == "__main__":
    main()
