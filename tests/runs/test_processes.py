"""With a process for each client, every family gives what its simulation gives."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logit
from sklearn.metrics import average_precision_score, roc_auc_score

from fedtab.data.shards import Shards
from fedtab.errors import FedtabError, ImpossibleError
from fedtab.explain.explaining import explain
from fedtab.federation.learner import PersonalModels
from fedtab.metrics import forecasts
from fedtab.registry import NET_ALGORITHMS, role_of
from fedtab.report.results.predictions import read_predictions
from fedtab.runs.explanations import read_explanations
from fedtab.runs.launch import Launcher
from fedtab.runs.record import read_record
from fedtab.runs.summaries.distribution import read_distribution
from fedtab.runs.training import train
from fedtab.settings.base import spec_values
from fedtab.settings.models import model_settings
from fedtab.tuning.search import tune
from fedtab.tuning.trials import STATE
from tests.studies import LEGACY_MEDIAN, clinic, make_run, make_shards, plan_of

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.xdist_group("processes")]

TRANSPORTS = ("simulation", "processes")
MASKED, PAILLIER = {"secure_aggregation": True}, {"encryption": "paillier", "key_bits": 256}
# Before BatchNorm a bias has no gradient, and Adam would turn its rounding error into whole steps.
SGD = {"optimizer": "sgd", "learning_rate": 0.02}
FRAMING = 16  # bytes for each message, at most
REGRESSION = clinic(target="days", task="regression", drop=["patient", "outcome"])
HORIZONTAL = [
    *(("resnet", {"algorithm": a, **SGD}) for a in NET_ALGORITHMS if not role_of(a).is_pooled),
    ("tabnet", SGD),
    ("mlp", {}),
    ("linear", {}),
    ("mlp", {"algorithm": "scaffold", "participation": 0.67, **MASKED}),
    *((model, protection) for model in ("gbdt", "rf") for protection in ({}, MASKED)),
    *((m, {"algorithm": a}) for m in ("gbdt", "xgb") for a in ("bagging", "cyclic", "fel", "solo")),
    ("rf", {"algorithm": "solo"}),
    *(
        ("gbdt", {"epsilon": 5, "mechanism": mechanism, **protection})
        for mechanism in ("random-splits", "gaussian", "laplace")
        for protection in ({}, MASKED)
    ),
]
VERTICAL = [(m, own) for m in ("gbdt", "rf") for own in ({}, PAILLIER, {"algorithm": "solo"})]


@pytest.fixture(scope="module")
def launchers(tmp_path_factory):
    """For each partition, a launcher of each transport. Their processes serve all tests."""
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("shards"))
        for run in plan_of({"partitions": ["dirichlet-0.5", "vertical"]}).runs:
            shards = Shards.open(make_shards(run).absolute())
            found[bool(shards.holdings)] = [Launcher(shards, name) for name in TRANSPORTS]
    yield found
    for launcher in (*found[False], *found[True]):
        launcher.close()


def fit_with(launcher, kind, settings, own_file=None):
    length = {"trees": 3, "depth": 4} if kind == "rf" else {"rounds": 3}
    values = spec_values(model_settings(kind, length | settings, own_file))
    checkpoint = Path(launcher.transport).absolute()
    with launcher.training(kind, values, 0, checkpoint, own_file) as (fitter, federation):
        return fitter.fit(federation)


def arrays_of(model):
    members = model.models if isinstance(model, PersonalModels) else [model]
    return {
        (k, name): a for k, own in enumerate(members) if own for name, a in own.arrays().items()
    }


@pytest.mark.parametrize(
    ("is_vertical", "kind", "settings"),
    [*((False, *case) for case in HORIZONTAL), *((True, *case) for case in VERTICAL)],
    ids=str,
)
def test_the_model_and_the_bytes_are_those_of_the_simulation(
    launchers, is_vertical, kind, settings
):
    simulated, real = (fit_with(own, kind, settings) for own in launchers[is_vertical])
    if kind in ("gbdt", "rf", "xgb"):
        np.testing.assert_equal(arrays_of(real.model), arrays_of(simulated.model))
    else:
        weights, expected = arrays_of(real.model), arrays_of(simulated.model)
        assert weights.keys() == expected.keys()
        for name, array in weights.items():
            np.testing.assert_allclose(array, expected[name], rtol=1e-4, atol=2e-5)
    last, expected = real.progress.history[-1], simulated.progress.history[-1]
    assert real.progress.best_loss == pytest.approx(simulated.progress.best_loss, rel=1e-5)
    assert (last.bytes_up, last.bytes_down) == (expected.bytes_up, expected.bytes_down)
    on_the_wire, counted = real.messages.pop("wire_bytes"), last.bytes_up + last.bytes_down
    assert real.messages == simulated.messages
    # A linear model of three columns is hardly larger than a message's frame.
    allowed = FRAMING * real.messages["messages"] if kind == "linear" else 0.1 * counted
    assert counted <= on_the_wire <= counted + allowed


def binned_areas(truth, predicted):
    """scikit-learn's, once scores that share a bin are made equal."""
    if predicted.ndim == 1:
        return {}
    bins = np.floor(logit(predicted).clip(-20, 19.999) * 2**14 / 40)
    areas = {"auc": roc_auc_score, "pr_auc": average_precision_score}
    return {
        name: np.mean([area(truth == label, bins[:, label]) for label in np.unique(truth)])
        for name, area in areas.items()
    }


@pytest.mark.parametrize(
    ("partition", "dataset", "settings"),
    [
        ("labels-1", clinic(), {"type": "gbdt", "rounds": 8, **MASKED}),
        ("labels-1", clinic(), {"type": "rf", "trees": 3, "algorithm": "solo"}),
        ("quantity-0.5", REGRESSION, {"type": "tabnet", "rounds": 2}),
        ("vertical", clinic(), {"type": "gbdt", "rounds": 8}),
        ("vertical", REGRESSION, {"type": "rf", "trees": 3}),
    ],
    ids=["global", "personal", "network", "vertical classes", "vertical values"],
)
def test_scores_and_importances_come_from_sums(partition, dataset, settings):
    experiment = {"models": ["m"], "partitions": [partition], "clients": [2]}
    (run,) = plan_of(experiment, models={"m": settings}, datasets={"clinic": dataset}).runs
    shards, folders = make_shards(run), [Path(name) for name in TRANSPORTS]
    simulated, real = (
        train(run.settings | {"transport": folder.name}, shards, folder, {}) for folder in folders
    )
    truth, predicted, _ = read_predictions(folders[0], simulated)
    assert real.scores == pytest.approx(simulated.scores | binned_areas(truth, predicted), rel=1e-5)
    for own, expected in zip(real.client_scores, simulated.client_scores, strict=True):
        assert own == pytest.approx(expected, rel=1e-4)
    assert real.details.get("unscored_rows") == simulated.details.get("unscored_rows")
    assert read_predictions(folders[1], real) is None
    if dataset["task"] == "classification":
        stored = read_distribution(folders[1] / "calibration.json")
        exact = forecasts(truth, predicted)
        for outcome in (False, True):
            expected = np.sort(exact[1][exact[0] == outcome])
            binned = stored.probability.repeat(stored.rows[int(outcome)])
            np.testing.assert_allclose(binned, expected, atol=4e-4)

    explain(Path(), dict.fromkeys(TRANSPORTS, str(shards)), Path("explained.json"))
    exact, summed = read_explanations(Path("explained.json"))
    assert (summed.reason, summed.valid_rows) == (exact.reason, exact.valid_rows)
    assert summed.importances.keys() == exact.importances.keys()
    for kind, values in exact.importances.items():
        is_sampled = kind == "permutation" and partition != "vertical"
        allowed = 0.25 * np.abs(values).max() if is_sampled else 1e-4
        np.testing.assert_allclose(summed.importances[kind], values, atol=allowed)


def test_a_search_has_the_same_losses():
    model = {"rounds": 6, "trials": 3, "search": {"depth": [1, 2, 3]}, "tune_on": "each"}
    found = []
    for transport in TRANSPORTS:
        plan = plan_of({"clients": [2]}, models={"gbdt": model}, transport=transport)
        (search,) = plan.searches.values()
        tune(search.settings, make_shards(search), Path(), Path(transport), "")
        trials = json.loads(Path(transport, STATE).read_text())["trials"]
        found.append([(trial["values"], trial["valid_loss"]) for trial in trials])
    assert found[0] == found[1]
    assert len(found[0]) == 3


WATCHED_SERVER = """
import json, sys
from pathlib import Path
from fedtab.explain.explaining import explain
from fedtab.runs.training import train
import pyarrow.parquet

opened = []
sys.addaudithook(lambda event, details: event == "open" and opened.append(str(details[0])))
if "transport" in (spec := json.loads(sys.argv[1])):
    pyarrow.parquet.ParquetFile = pyarrow.parquet.read_table = None  # they can bypass the hook
train(spec, Path(sys.argv[2]), Path("run"), {})
explain(Path(), {"run": sys.argv[2]}, Path("explained.json"))
print(json.dumps(opened))
"""


@pytest.mark.parametrize(("model", "partition"), [("gbdt", "vertical"), ("mlp", "iid")])
def test_the_servers_process_opens_no_file_of_rows(model, partition):
    def rows_opened(transport):
        experiment = {"models": [model], "partitions": [partition], "clients": [2]}
        (run,) = plan_of(experiment, transport=transport).runs
        command = [sys.executable, "-c", WATCHED_SERVER, json.dumps(run.settings), make_shards(run)]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        assert read_record(Path("run")).scores
        assert read_explanations(Path("explained.json"))[0].importances
        paths = map(Path, json.loads(printed))
        return {p.name for p in paths if p.suffix in (".parquet", ".npz") and "run" not in p.parts}

    assert rows_opened("processes") == set()
    assert rows_opened("simulation") == {
        "client_0000.parquet",
        "client_0001.parquet",
        "test.parquet",
    }


@pytest.mark.parametrize("partition", ["iid", "vertical"])
def test_a_client_needs_only_its_own_shard(partition):
    (run,) = plan_of({"partitions": [partition]}).runs
    shards = Shards.open(make_shards(run))
    whole = shards.read_clients()
    for other in (0, 2):
        (shards.folder / f"client_000{other}.parquet").unlink()
    ((own, _),) = shards.read_clients([1])
    if partition == "iid":
        np.testing.assert_equal(vars(own), vars(whole[1][0]))
    else:
        columns = shards.holdings[1]
        np.testing.assert_equal(own.features[:, columns], whole[0][0].features[:, columns])
        assert np.isnan(np.delete(own.features, columns, axis=1)).all()
        assert not own.target.any()


def test_a_clients_damaged_shard_is_named():
    (run,) = plan_of({"clients": [2]}, transport="processes").runs
    (make_shards(run) / "client_0001.parquet").write_bytes(b"")
    with pytest.raises(FedtabError, match=r"client_0001\.parquet is missing or differs"):
        make_run(run)


def test_what_needs_one_process_is_left_out_with_the_reason():
    Path("old.py").write_text(LEGACY_MEDIAN)
    models = {
        "pooled": {"type": "gbdt", "algorithm": "centralised"},
        "median": {"type": "mlp", "algorithm": "old.py:Median"},
    }
    plan = plan_of({"models": ["gbdt", "xgb", *models]}, models=models, transport="processes")
    assert [key.model for key in plan.study.runs] == ["gbdt"]
    xgb, pooled, median = plan.study.notices
    assert "only under `transport: simulation`, because XGBoost" in xgb
    assert "pools the clients' rows" in pooled
    assert all(f"`{hook}`" in median for hook in ("run_round", "send", "combine"))


def test_too_many_processes_are_refused():
    with pytest.raises(FedtabError, match=r"clients: 101 is too many .* at most 100"):
        plan_of({"clients": [101]}, transport="processes")


TRAIN = "def train_locally(self, stack, model, number):\n        "
UPDATE = "def update(self, model, average):\n        "
STEP = "return self.trainer.train(stack, model * 0.9, number)"


@pytest.mark.parametrize(
    ("methods", "reason"),
    [
        ([f"{TRAIN}{STEP}", f"{UPDATE}return self.memory.setdefault('m', average) + model"], None),
        ([f"{TRAIN}self.log['a'] = 1; {STEP}"], "writes to the server's `self.log`"),
        (["rate = 0.5", f"{TRAIN}{STEP} * self.rate", f"{UPDATE}return average / self.rate"], None),
        (
            ["rate = 1", f"{TRAIN}{STEP} * self.rate", f"{UPDATE}self.rate *= 0.9; return average"],
            "share `self.rate`",
        ),
        ([f"{UPDATE}return self.channel.broadcast(average)"], "only counts bytes"),
        (
            [
                "def note(self): self.seen = 0.5",
                f"{TRAIN}self.note(); {STEP}",
                f"{UPDATE}return average * self.seen",
            ],
            "share `self.seen`",
        ),
    ],
)
def test_an_algorithm_of_release_0_2_0_runs_if_its_halves_are_apart(launchers, methods, reason):
    path = Path("old.py").absolute()
    body = "".join(f"    {method}\n" for method in methods)
    path.write_text(f"from fedtab.algorithm import FedAvg\nclass Old(FedAvg):\n{body}")
    simulation, processes = launchers[False]
    expected = fit_with(simulation, "mlp", {"algorithm": "old.py:Old"}, path).progress.best_loss
    if reason:
        with pytest.raises(ImpossibleError, match=reason):
            fit_with(processes, "mlp", {"algorithm": "old.py:Old"}, path)
    else:
        fit = fit_with(processes, "mlp", {"algorithm": "old.py:Old"}, path)
        assert fit.progress.best_loss == pytest.approx(expected, rel=1e-4)
