"""FATE's SecureBoost on its standalone backends, which pass messages through files.

Each party is a process. Client 0 has the targets and the private key: FATE calls it the guest, and
the others hosts.
"""

import json
import os
import shutil
import signal
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from fate.arch import Context
from fate.arch.computing import ComputingBuilder
from fate.arch.dataframe import PandasReader
from fate.arch.federation import FederationBuilder
from fate.ml.ensemble import HeteroSecureBoostGuest, HeteroSecureBoostHost
from fate.ml.ensemble.learner.decision_tree.tree_core import loss

from . import project

GAP = -1  # FATE has no gaps, so they get a bin below the others


class SquaredError(loss.L2Loss):
    """FATE's, with a hessian of 2.0 for its 2.

    It rounds sums by multiplying them by 10**10, which overflows integers. The guest's gains would
    come out far too large, and beat those of every host.
    """

    @staticmethod
    def compute_hess(gh: Any, label: Any, score: Any) -> None:
        gh["h"] = 2.0


class RoundTeller:
    """A handler of metrics. The guest logs one, its loss, at the end of each round."""

    def log_metrics(self, metrics: Any) -> None:
        project.end_round(metrics.data[0]["step"] + 1)


def tables_folder() -> Path:
    return project.output() / "tables"


def report_file(client: int) -> Path:
    return project.output() / f"party-{client}.json"


def connect(client: int) -> Any:
    config = project.config()
    parties = [("host" if number else "guest", str(number)) for number in range(config["clients"])]
    computing = ComputingBuilder(f"party-{client}").build_standalone(
        str(tables_folder()), {"task_cores": config["threads"]}
    )
    federation = FederationBuilder("boosting", parties[client], parties).build_standalone(computing)
    context = Context(computing=computing, federation=federation, metrics_handler=RoundTeller())
    context.cipher.set_phe(
        context.device, {"kind": "paillier", "key_length": config["options"]["key_bits"]}
    )
    # A host shuffles its splits, which decides between equal gains.
    context.cipher.set_allow_custom_random_seed(True)
    context.cipher.set_custom_random_seed(config["seed"])
    return context


def as_frame(context: Any, rows: dict[str, np.ndarray], count: int | None = None) -> Any:
    """The first `count` rows. A row's id is its number, and so is an input's name."""
    table = pd.DataFrame(np.nan_to_num(rows["inputs"][:count], nan=GAP)).rename(columns=str)
    table["sample_id"] = table["match_id"] = table.index.astype(str)
    if "targets" in rows:
        table["target"] = rows["targets"][:count]
    is_regression = project.config()["options"]["guest"]["objective"] == loss.REGRESSION_L2
    reader = PandasReader(
        sample_id_name="sample_id",
        match_id_name="match_id",
        label_name="target" if "targets" in rows else None,
        label_type="float32" if is_regression else "int32",
        partition=project.config()["threads"],
    )
    return reader.to_frame(context, table)


def train(client: int) -> dict[str, Any]:
    """One party's half of the model. The guest adds its predictions."""
    options, rows, context = project.config()["options"], project.rows(client), connect(client)
    common = options["common"] | {"num_trees": project.config()["rounds"]}
    frame = as_frame(context, rows)
    if client:
        booster = HeteroSecureBoostHost(**common)
        context.guest.put("loaded", True)
    else:
        booster = HeteroSecureBoostGuest(**common, **options["guest"])
        context.hosts.get("loaded")
        project.end_round(0)
    booster.fit(context.sub_ctx("fit"), frame)

    model = booster.get_model()
    report = {
        "site": context.local.name,
        "inputs": rows["inputs"].shape[1],
        "trees": [tree["nodes"] for tree in model["trees"]],
    }
    checked = context.sub_ctx("predict"), as_frame(context, rows, project.CHECKED_ROWS)
    if client:
        booster.predict(*checked)
    else:
        scores = booster.predict(*checked, ret_std_format=False).as_pd_df()
        in_order = scores.sort_values("sample_id", key=lambda ids: ids.astype(int))
        report["expected"] = np.vstack(in_order["score"].tolist()).tolist()
        report["intercept"] = model["init_score"] or 0.0
    context.computing.stop()
    return report


def be_party(client: int) -> NoReturn:
    status = 1
    try:
        report_file(client).write_text(json.dumps(train(client), default=float))
        status = 0
    except BaseException as error:  # a panic of FATE's Rust is no `Exception`
        traceback.print_exc()
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        report_file(client).write_text(json.dumps({"cause": cause}))
    finally:
        os._exit(status)  # an ordinary exit would wait for the party's workers


def run_parties() -> list[dict[str, Any]]:
    """Their reports. If one fails, the others are ended, or they would wait for it for ever."""
    clients, running = range(project.config()["clients"]), {}
    for client in clients:
        report_file(client).unlink(missing_ok=True)
        running[os.fork() or be_party(client)] = client
    while running:
        process, status = os.wait()
        client = running.pop(process)
        if status:
            for other in running:
                os.kill(other, signal.SIGKILL)
                os.waitpid(other, 0)
            cause = f"exit status {os.waitstatus_to_exitcode(status)}"
            if report_file(client).exists():
                cause = json.loads(report_file(client).read_text()).get("cause", cause)
            sys.exit(f"client {client} failed: {cause}")
    return [json.loads(report_file(client).read_text()) for client in clients]


def whole_tree(reports: list[dict[str, Any]], tree: int) -> dict[str, list[Any]]:
    """The guest knows the shape and the leaves, but only a split's owner knows what it tests."""
    sites = [report["site"] for report in reports]
    nodes = [{node["nid"]: node for node in report["trees"][tree]} for report in reports]

    def read(number: int) -> project.Split | float:
        node = nodes[0][number]
        if node["is_leaf"]:
            return node["weight"] * project.config()["options"]["guest"]["learning_rate"]
        owner = sites.index(node["sitename"])
        first_input = sum(report["inputs"] for report in reports[:owner])
        name, last_left = nodes[owner][number]["fid"], nodes[owner][number]["bid"]
        return project.Split(first_input + int(name), last_left + 1, False, node["l"], node["r"])

    return project.as_xgboost_tree(0, read)


def main() -> None:
    os.environ["OTEL_SDK_DISABLED"] = "true"  # its tracing
    loss.OBJECTIVE[loss.REGRESSION_L2] = SquaredError
    shutil.rmtree(tables_folder(), ignore_errors=True)  # a killed run leaves its messages
    try:
        reports = run_parties()
    finally:
        shutil.rmtree(tables_folder(), ignore_errors=True)
    guest = reports[0]
    expected = np.array(guest["expected"])
    trees = [whole_tree(reports, tree) for tree in range(len(guest["trees"]))]
    project.write_trees(trees, [guest["intercept"]] * expected.shape[1], expected)


if __name__ == "__main__":
    main()
