"""A user's network and loss: against the plain loop, in a study, and with faults."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from click.testing import CliRunner

import fedtab
from benchmarks import plain_loop
from fedtab.cli.main import commands
from fedtab.errors import FedtabError
from fedtab.nets.model import restore
from fedtab.settings.models import model_settings
from fedtab.settings.own_code import pin, reference_of
from tests.nets.cases import (
    ALGORITHMS,
    assert_same_models,
    federation_of,
    run,
    settings_of,
    start_exact,
)
from tests.nets.stack.test_trainer import RAGGED, SGD, assert_equals_loop
from tests.sites.federation import Federation, hospitals
from tests.studies import make_run, plan_of
from tests.test_docs import ROOT, blocks

pytestmark = pytest.mark.usefixtures("here")
GUIDE = ROOT / "docs/guide/own-network.md"
SOURCE = """import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, inputs, outputs, dropout=0.0):
        super().__init__()
        self.scale, self.unused = nn.Parameter(torch.tensor(0.7)), nn.Parameter(torch.ones(2))
        self.frozen = nn.Linear(inputs, 6).requires_grad_(False)
        self.one, self.two, self.norm = nn.Linear(6, 6), nn.Linear(6, 6), nn.BatchNorm1d(6)
        self.two.weight = self.one.weight
        self.register_buffer("seen", torch.zeros(6))
        self.dropout, self.head = nn.Dropout(dropout), nn.Linear(6, outputs)

    def forward(self, x):
        x = self.dropout(self.norm(self.one(self.frozen(x))).tanh())
        if self.training:
            self.seen = 0.9 * self.seen + 0.1 * x.detach().mean(0)
        return self.head(self.dropout(self.two(self.extra(x))) * self.scale)

    def extra(self, x):
        return {}

def loss(outputs, targets):
    return {}
"""
BRANCHING = "x if x.sum() > -1e9 else -x"
CROSS_ENTROPY = "nn.functional.cross_entropy(outputs, targets{})"
BY_ROW = CROSS_ENTROPY.format(", reduction='none'")


def pinned(kind="mlp", extra="x", returned=BY_ROW, source=None, **values):
    Path("own.py").write_text(source or SOURCE.format(extra, returned))
    if "loss" not in values:
        values["network"] = "own.py:Net"
    values = {"batch_size": 16, **SGD, **values}
    make = model_of if "network" in values else settings_of
    return make(kind, **values | pin(make(kind, **values), Path()))


def model_of(kind, **values):
    return model_settings(kind, {"device": "cpu", **values})


@pytest.mark.parametrize(("extra", "classes"), [("x", 0), ("x", 3), (BRANCHING, 3)])
def test_an_own_network_matches_the_plain_loop(extra, classes, monkeypatch):
    # There a buffer that is assigned to would escape the average.
    in_place = SOURCE.replace("self.seen = 0.9 *", "self.seen[:] = 0.9 *").format(extra, "")
    kind = reference_of(pinned(source=in_place), "network").load()
    monkeypatch.setattr(plain_loop, "stock_network", lambda e, width, *_: kind(e.width, width))
    training, _ = assert_equals_loop(federation_of(RAGGED, classes), pinned(extra=extra))
    assert ("not_stacked" in training.parts[0].details()) == (extra == BRANCHING)


@pytest.mark.parametrize("extra", ["x", "x + torch.randn_like(x) * self.training"])
def test_its_randomness_is_the_same_stacked_and_apart(extra):
    def trained(dropout, remote):
        settings = pinned(extra=extra, network_arguments={"dropout": dropout})
        training = start_exact(federation_of([20, 33, 7]), settings, remote)
        run(training, 2)
        return training

    stacked = trained(0.3, False)
    assert ("not_stacked" in stacked.parts[0].details()) == (extra != "x")
    assert_same_models(trained(0.3, True), stacked)
    with pytest.raises(AssertionError):
        assert_same_models(trained(0, False), stacked)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_runs_or_is_refused_by_name(algorithm):
    values = ALGORITHMS[algorithm]
    if values["algorithm"] in ("moon", "adcol"):
        with pytest.raises(FedtabError, match=f"{values['algorithm']} works on.*`network`"):
            pinned(**values)
    else:
        settings = pinned(extra="x", **values)
        assert run(start_exact(federation_of([20, 9]), settings), 1).best_round == 1


def test_a_restored_model_has_the_random_indices_that_it_trained_with():
    source = SOURCE.replace(
        "self.two.weight =", "self.order = torch.randperm(6); self.two.weight ="
    )
    settings = pinned(source=source.format("x[:, self.order]", ""))
    training = start_exact(federation := federation_of([30], seed=5), settings)
    run(training, 1)
    (part,), features = training.parts, federation.shards[0].valid.features
    stored = restore(training.learner.model().arrays(), federation.schema, settings)
    expected = part.stacked.evaluate(part.model, part.valid.inputs).softmax(1)
    np.testing.assert_allclose(stored.predict(features), expected)


@pytest.mark.parametrize(("extra", "classes"), [("x", 0), ("x", 3), (BRANCHING, 3)])
def test_a_module_may_squeeze_its_outputs_and_keep_its_hidden_values(extra, classes):
    source = SOURCE.replace("* self.scale)", "* self.scale).squeeze()")
    source = source.replace("x = self.dropout(", "self.kept = x = self.dropout(").format(extra, "")
    settings = pinned(source=source, network_arguments={"dropout": 0.5})
    training = start_exact(federation := federation_of([9], classes), settings)
    stored = restore(training.learner.model().arrays(), federation.schema, settings)
    stored.module()  # the copy that an export traces
    features = federation.shards[0].train.features
    np.testing.assert_allclose(stored.predict(features[:1]), stored.predict(features)[:1], 1e-5)


def test_a_blend_refuses_it_also_as_a_later_choice_of_a_search():
    Path("own.py").write_text("from torch.nn import Linear as A")
    for own in ({"network": "own.py:A"}, {"search": {"network": [None, "own.py:A"]}}):
        models = {"mlp": own, "blend": {"members": ["glm", "mlp"]}}
        with pytest.raises(FedtabError, match="'mlp' has a `network` of your own"):
            plan_of({"models": ["blend"]}, models=models)


@pytest.mark.parametrize(
    ("kind", "classes", "returned"),
    [
        ("resnet", 3, BY_ROW),
        ("tabm", 3, CROSS_ENTROPY.format("")),
        ("tabnet", 3, f"{BY_ROW} * (1 if targets.sum() >= 0 else 2)"),
        ("mlp", 0, "(outputs - targets) ** 2"),
    ],
)
def test_the_usual_loss_as_ones_own_changes_nothing(kind, classes, returned):
    def trained(settings):
        training = start_exact(federation_of([20, 33, 7], classes), settings)
        run(training, 1)
        return training

    expected = trained(settings_of(kind, batch_size=16, **SGD))
    assert_same_models(trained(pinned(kind, returned=returned, loss="own.py:loss")), expected)
    with pytest.raises(AssertionError):
        assert_same_models(
            trained(pinned(kind, "x", f"2 * {returned}", loss="own.py:loss")), expected
        )


def test_an_own_loss_is_weighted_by_row_if_it_can_be():
    def weighted(settings):
        (part,) = start_exact(federation_of([4, 4]), settings).parts
        outputs = torch.arange(48.0).sin().view(8, 2, 3).requires_grad_()
        return part.trainer.loss(outputs, part.rows.targets, torch.arange(8.0), 2)

    torch.testing.assert_close(weighted(pinned(loss="own.py:loss")), weighted(settings_of("mlp")))
    with pytest.raises(FedtabError, match="must return one for each row"):
        weighted(pinned(returned=CROSS_ENTROPY.format(""), loss="own.py:loss"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"source": "class Net(:"}, r"network: own.py, line 1: SyntaxError"),
        ({"source": "import no_such_thing"}, r"own.py, line 1: ModuleNotFoundError"),
        ({"source": "class Nett: pass"}, r"no class or function 'Net'. Did you mean 'Nett'"),
        ({"source": "def Net(a, b): return 1"}, r"subclass of torch.nn.Module"),
        ({"source": "from torch.nn import Identity as Net"}, r"no parameter to train"),
        ({"source": "from torch.nn import Linear as Net", "algorithm": "fedbn"}, r"Net has none"),
        ({"network_arguments": {"depth": 2}}, r"Net\(inputs, outputs, depth=...\), which fails"),
        ({"hidden": [4]}, r"hidden: .*`network_arguments`"),
        ({"extra": "x @ x"}, r"network: own.py, line 21: RuntimeError: mat1"),
        ({"extra": "x[:2]"}, r"shape \[3, 3\], but it returned shape \[2, 3\]"),
        ({"extra": "x.exp().add_(1)"}, r"network: own.py: RuntimeError: one of the variables"),
        ({"loss": "own.py:loss", "returned": "1 / 0"}, r"loss: own.py, line 24: ZeroDivision"),
        ({"loss": "own.py:loss", "returned": "outputs"}, r"but it returned shape \[16, 3\]"),
        ({"loss": "own.py:loss", "returned": "targets * 1.0"}, r"has no gradient"),
        ({"loss": "own.py:L", "source": "from torch.nn import PReLU as L"}, r"L has parameters"),
        ({"loss": "absent.py:loss"}, r"loss: absent.py cannot be read"),
    ],
)
def test_a_fault_is_named_with_its_place(values, message):
    with pytest.raises(FedtabError, match=message):
        run(start_exact(federation_of([20, 20]), pinned(**values)), 1)


def guides_run(**changes):
    model = yaml.safe_load(blocks(GUIDE, "yaml")[0])["models"]["gated-focal"] | changes
    return plan_of({"models": ["own"]}, models={"own": model}).runs[0]


def test_the_guides_example_learns_and_predicts_only_where_its_code_is_trusted(monkeypatch):
    source = blocks(GUIDE, "python")[0]
    assert len(source.splitlines()) < 40
    Path("my_net.py").write_text(source)
    step = guides_run(rounds=10)
    assert make_run(step).scores["accuracy"] > 0.7
    folder, rows = (
        shutil.copytree(Path(step.output).parent, "model"),
        pd.read_csv("visits.csv").dropna(),
    )
    expected = fedtab.load_model(folder).predict_proba(rows)

    Path("my_net.py").write_text(f"# A remark.\n{source}")
    assert guides_run(rounds=10).stamp == step.stamp
    Path("my_net.py").write_text(source.replace("relu", "tanh"))
    assert guides_run(rounds=10).stamp.spec != step.stamp.spec
    Path("my_net.py").unlink()
    pd.testing.assert_frame_equal(fedtab.load_model(folder).predict_proba(rows), expected)

    monkeypatch.setenv("XDG_DATA_HOME", str(Path("another").absolute()))
    with pytest.raises(FedtabError, match=r"fedtab trust FOLDER/network\.py"):
        fedtab.load_model(folder).predict_proba(rows)
    assert CliRunner().invoke(commands, ["trust", "model/network.py"]).exit_code == 0
    pd.testing.assert_frame_equal(fedtab.load_model(folder).predict_proba(rows), expected)


def test_a_swept_network_is_named_without_its_digest():
    Path("own.py").write_text("from torch.nn import Linear as A, Linear as B")
    model = {"type": "mlp", "sweep": {"network": ["own.py:A", "own.py:B"]}}
    runs = plan_of({"models": ["m"]}, models={"m": model}).runs
    assert [each.settings["run"]["model"] for each in runs] == [
        f"m-network-own.py_{n}" for n in "AB"
    ]
    assert re.fullmatch(r"own.py:A@\w{16}", runs[0].settings["settings"]["network"])


def test_an_algorithm_of_release_0_2_0_keeps_settings_of_these_names():
    Path("own.py").write_text(
        "from fedtab.algorithm import AlgorithmSettings, FedAvg\nclass Own(FedAvg):\n"
        "    class Settings(AlgorithmSettings):\n"
        "        loss: str = 'huber'; network: str = 'a.py:b'\n"
        "        dropout: float = 2.0; weight_decay: float = 50.0\n"
    )
    models = {"own": {"type": "mlp", "algorithm": "own.py:Own", "rounds": 2}, "mlp": {"rounds": 2}}
    models["blend"] = {"members": ["own", "mlp"]}
    own, plain, _ = plan_of({"models": ["own", "mlp", "blend"]}, models=models).runs
    assert make_run(own).scores == make_run(plain).scores
    assert len(
        fedtab.load_model(Path(own.output).parent).predict(pd.read_csv("visits.csv").dropna())
    )


def test_a_site_runs_only_its_own_copy_and_trains_as_a_rehearsal_does(monkeypatch):
    source = blocks(GUIDE, "python")[0]
    Path("my_net.py").write_text(source)
    Path("copy.py").write_text(source.replace("relu", "tanh"))
    model = yaml.safe_load(blocks(GUIDE, "yaml")[0])["models"]["gated-focal"] | {"rounds": 2} | SGD
    federation = Federation(monkeypatch, hospitals())
    for host in federation.hosts.values():
        host.algorithms = [Path("copy.py")]
    with pytest.raises(FedtabError, match=r"runs no code from the coordinator.*network in my_net"):
        federation.train(model)
    Path("copy.py").write_text(source)
    record, folder = federation.train(model)
    assert record.scores["log_loss"] == pytest.approx(
        federation.rehearse(model)[0].scores["log_loss"], rel=1e-4
    )
    assert not federation.explain(folder).reason
