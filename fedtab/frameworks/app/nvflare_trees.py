"""XGBoost under NVFlare's histogram-based controller and executor."""

import json
import socket
import threading
import time
from typing import Any

import psutil
import xgboost
from nvflare.app_opt.xgboost.data_loader import XGBDataLoader
from nvflare.app_opt.xgboost.histogram_based_v2.defs import Constant
from nvflare.app_opt.xgboost.histogram_based_v2.fed_controller import XGBFedController
from nvflare.app_opt.xgboost.histogram_based_v2.fed_executor import FedXGBHistogramExecutor
from nvflare.app_opt.xgboost.histogram_based_v2.runners.xgb_client_runner import XGBClientRunner
from nvflare.app_opt.xgboost.histogram_based_v2.runners.xgb_server_runner import XGBServerRunner
from nvflare.job_config.api import FedJob

from . import project

START_SECONDS = 3600


def _matrix(client: int, rows: int | None = None) -> xgboost.DMatrix:
    own, config = project.rows(client), project.config()
    return xgboost.DMatrix(
        own["inputs"][:rows],
        own["targets"][:rows],
        feature_types=config["options"]["feature_types"],
        enable_categorical=True,
        nthread=config["threads"],
    )


class Loader(XGBDataLoader):
    def load_data(self) -> tuple[xgboost.DMatrix, None]:
        return _matrix(self.rank), None


class _Clock(xgboost.callback.TrainingCallback):
    def before_training(self, model: Any) -> Any:
        project.end_round(0)  # making a matrix has waited for every client
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        project.end_round(epoch + 1)
        return False


class _ClientRunner(XGBClientRunner):
    """NVFlare's own scores two sets after each round, at the cost of further exchanges."""

    def _xgb_train(
        self, rounds: int, parameters: Any, _options: Any, rows: xgboost.DMatrix, _validation: None
    ) -> xgboost.Booster:
        booster = xgboost.train(
            parameters, rows, rounds, callbacks=[] if self._rank else [_Clock()]
        )
        if not self._rank:
            booster.save_model(project.output() / "model.json")
            (project.output() / "workspace" / "finished").touch()
        return booster


class Executor(FedXGBHistogramExecutor):
    def get_adaptor(self, fl_ctx: Any) -> Any:
        adaptor = super().get_adaptor(fl_ctx)
        runner = _ClientRunner(self.data_loader_id, self.model_file_name)
        runner.initialize(fl_ctx)
        adaptor.set_runner(runner)
        return adaptor


class _ServerRunner(XGBServerRunner):
    """XGBoost's server cannot be given a host, so its socket is tied to loopback once it exists."""

    def run(self, ctx: dict[str, Any]) -> None:
        port = ctx[Constant.RUNNER_CTX_PORT]
        server = threading.Thread(target=super().run, args=[ctx], daemon=True)
        server.start()
        while not (listeners := [own for own in _sockets(port) if not own.raddr]):
            if not server.is_alive():
                raise OSError(f"XGBoost's server could not listen on port {port}")
            time.sleep(0.001)
        for listener in listeners:
            with socket.fromfd(listener.fd, listener.family, listener.type) as copy:
                copy.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        if any(own.raddr and not own.raddr.ip.endswith(project.HOST) for own in _sockets(port)):
            raise OSError("Another host has dialled XGBoost's server")
        server.join()


def _sockets(port: int) -> list[Any]:
    return [own for own in psutil.Process().net_connections("tcp") if own.laddr.port == port]


class Controller(XGBFedController):
    def get_adaptor(self, fl_ctx: Any) -> Any:
        adaptor = super().get_adaptor(fl_ctx)
        adaptor.set_runner(_ServerRunner())
        return adaptor


def add_to(job: FedJob) -> None:
    config = project.config()
    job.to_server(
        Controller(
            num_rounds=config["rounds"],
            data_split_mode=0,
            secure_training=False,
            xgb_params=config["options"]["parameters"],
            xgb_options={"enable_explainability": False},
            configure_task_timeout=START_SECONDS,
            start_task_timeout=START_SECONDS,
            client_ranks={f"site-{client}": client for client in range(config["clients"])},
        )
    )
    # Each client's request holds a thread until all have come.
    job.to_server({"rm_max_request_workers": 2 * config["clients"]})
    job.to_clients(Loader(), id="rows")
    job.to_clients(Executor("rows"))


def finish() -> None:
    booster = xgboost.Booster(model_file=(path := project.output() / "model.json"))
    expected = booster.predict(_matrix(0, project.CHECKED_ROWS), strict_shape=True)
    trees = json.loads(path.read_text())["learner"]["gradient_booster"]["model"]["trees"]
    project.write_trees(trees, project.config()["options"]["intercept"], expected)
