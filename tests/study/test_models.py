"""A study's models: settings per algorithm, sweeps, and algorithms in users' files."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from fedtab.errors import FedtabError
from fedtab.jobs.digest import code_digest
from fedtab.nets.model import restore
from fedtab.registry import MODEL_TYPES, NET_ALGORITHMS
from fedtab.settings.models import model_settings, stored_settings
from fedtab.settings.study import Name
from fedtab.study.models import Sweep, resolve_models
from tests import federations
from tests.studies import LEGACY_MEDIAN
from tests.tables import make_table

ROOT = Path(__file__).parents[2]
MEDIAN = re.search(
    r"```python\n(.*?)```", (ROOT / "docs/guide/own-algorithm.md").read_text(), re.S
)[1]
OPENING = "from fedtab.algorithm import AlgorithmSettings, FedAvg\n"


def models_of(base=Path(), **given):
    models = resolve_models({"m": {"type": "mlp", **given}}, "cpu", base)
    return [model for name, model in models.items() if name not in MODEL_TYPES]


def own(folder, source=MEDIAN, **given):
    (folder / "my_method.py").write_text(source)
    return models_of(folder, **{"algorithm": "my_method.py:Median", **given})[0]


def start(model, sizes):
    schema, rows = make_table(sum(sizes))
    cohort = federations.federate(
        schema, rows, np.repeat(range(len(sizes)), sizes), rows.row_id < 0
    )
    settings = model_settings("mlp", {**model.values(), "device": "cpu"}, model.algorithm_file)
    return federations.start(cohort, settings)


@pytest.mark.parametrize("algorithm", NET_ALGORITHMS)
@pytest.mark.parametrize("kind", ["resnet", "tabnet"])
def test_the_values_give_the_same_settings_again(kind, algorithm):
    (model,) = models_of(type=kind, algorithm=algorithm)
    assert model_settings(kind, model.values()).model_dump() == model.settings.model_dump()
    assert stored_settings(kind, model.values()).algorithm == algorithm
    assert model.values(given_only=True) == {"algorithm": algorithm}
    assert ("mu" in model.values()) == (algorithm in ("fedprox", "moon", "adcol"))
    assert ("momentum" in model.values()) == (algorithm in ("scaffold", "fednova"))
    assert ("participation" in model.values()) == (algorithm not in ("solo", "centralised"))
    assert not model.settings.variant()


@pytest.mark.parametrize(
    ("given", "rate", "is_variant"),
    [
        ({"algorithm": "scaffold"}, 0.05, False),
        ({"algorithm": "scaffold", "learning_rate": 0.001}, 0.001, False),
        ({"algorithm": "scaffold", "momentum": 0.9}, 0.05, True),
        ({"algorithm": "scaffold", "optimizer": "adam"}, 0.001, True),
        ({"algorithm": "fednova", "momentum": 0.9}, 0.05, False),
        ({"algorithm": "fednova", "optimizer": "adam", "type": "tabnet"}, 0.02, True),
        ({"algorithm": "fednova", "type": "tabnet"}, 0.2, False),
        ({"algorithm": "fedprox", "type": "tabnet"}, 0.02, False),
    ],
)
def test_the_default_rate_and_the_variant_follow_the_optimiser(given, rate, is_variant):
    (model,) = models_of(**given)
    assert (model.settings.learning_rate, bool(model.settings.variant())) == (rate, is_variant)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"mu": 1}, "mu: does not apply to fedavg. It is a setting of fedprox, moon, adcol."),
        ({"algorithm": "fedprx", "mu": 1}, "algorithm: 'fedprx' is not an algorithm"),
        ({"algorithm": "fedprox", "mu": -1}, "mu: -1 should be greater than or equal to 0."),
        ({"algorithm": "fedprox", "mue": 1}, "mue: unknown key. Did you mean 'mu'?"),
        ({"algorithm": ["fedprox"]}, "algorithm: ['fedprox'] should be a valid string"),
        ({"momentum": 0.9}, "momentum: needs `optimizer: sgd`."),
        ({"algorithm": "fedbn"}, "has none. Set `norm: batch`."),
        ({"algorithm": "fedbn", "type": "resnet", "norm": "layer"}, "Set `norm: batch`."),
        ({"algorithm": "fedbn", "type": "linear"}, "Use `type: resnet`."),
        ({"algorithm": "moon", "type": "linear"}, "algorithm: moon works on a learnt"),
        ({"algorithm": "partialfed", "type": "linear"}, "personal_layers: a linear model has"),
        ({"algorithm": "partialfed", "personal_layers": ["x"]}, "some of input, norm, head."),
        ({"algorithm": "solo", "participation": 0.5}, "participation: does not apply to solo"),
        ({"algorithm": "centralised", "participation": 1}, "participation: does not apply"),
        ({"algorithm": "centralised", "local_epochs": [1]}, "local_epochs: centralised has no"),
        ({"local_epochs": [1, 0]}, "local_epochs: [1, 0] should be a whole number from 1"),
        ({"local_epochs": []}, "local_epochs: [] should be a whole number from 1"),
        ({"participation": 0}, "participation: 0 should be greater than 0."),
        ({"type": "tabnet", "norm": "layer", "norm_momentum": 0.1}, "needs `norm: batch`."),
        ({"type": "gbdt", "algorithm": "a.py:B"}, "algorithm: 'a.py:B' is not allowed."),
        ({"algorithm": "a.py"}, "should name a file and a class"),
        ({"algorithm": "absent.py:B"}, "absent.py cannot be read: No such file"),
        ({"sweep": {}}, "sweep should give a list for each setting"),
        ({"sweep": {"rounds": 3}}, "sweep.rounds: 3 should be a list of values."),
        ({"sweep": {"rounds": [3, 0]}}, "rounds: 0 should be greater than or equal to 1."),
        ({"sweep": {"rounds": [3, "3"]}}, "two models would be named 'm-rounds-3'"),
        ({"sweep": {"rounds": [3]}, "rounds": 4}, "is also set outside the sweep"),
        ({"sweep": {"device": ["cpu"]}}, "sweep.device cannot be swept"),
        ({"sweep": {"rounds": [1] * 20, "patience": [1] * 11}}, "220 models; the limit is 200."),
    ],
)
def test_a_fault_is_named(given, message):
    with pytest.raises(FedtabError, match=r"^models\.m\.") as caught:
        models_of(**given)
    assert message in str(caught.value)


def test_a_sweep_makes_one_labelled_model_per_combination():
    members = models_of(algorithm="fedprox", sweep={"mu": ["1e-2", 1], "hidden": [[8], [4, 4]]})
    assert [model.name for model in members] == [
        "m-mu-0.01-hidden-8",
        "m-mu-0.01-hidden-4_4",
        "m-mu-1-hidden-8",
        "m-mu-1-hidden-4_4",
    ]
    assert members[1].label == "m (mu=0.01, hidden=[4, 4])"
    assert members[1].sweep == Sweep("m", {"mu": 0.01, "hidden": [4, 4]})
    assert members[1].values() == models_of(algorithm="fedprox", mu=0.01, hidden=[4, 4])[0].values()


def test_a_swept_built_in_model_gives_way_to_its_members():
    changes = {"gbdt": {"sweep": {"depth": [3, 5]}}}
    models = resolve_models(changes, "cpu")
    assert "gbdt" not in models
    assert models["gbdt-depth-5"].label == "F-GBDT (depth=5)"
    assert models["gbdt-depth-5"].settings.depth == 5
    with pytest.raises(FedtabError, match="two models would be named 'gbdt-depth-3'"):
        resolve_models({**changes, "gbdt-depth-3": {"type": "rf"}}, "cpu")


@given(
    st.lists(st.floats(1e-30, 1e30), min_size=1, max_size=3, unique=True),
    st.lists(st.lists(st.integers(1, 999), min_size=1), min_size=1, max_size=3, unique_by=tuple),
)
def test_members_names_are_distinct_and_fit_for_paths(rates, widths):
    members = models_of(sweep={"learning_rate": rates, "hidden": [w[:64] for w in widths]})
    names = {TypeAdapter(Name).validate_python(model.name) for model in members}
    assert len(names) == len(rates) * len(widths)


def test_each_algorithm_has_code_of_its_own():
    models = [models_of(type="resnet", algorithm=name)[0] for name in NET_ALGORITHMS]
    digests = {code_digest("train", *model.modules()) for model in models}
    assert len(digests) == len(NET_ALGORITHMS)


def test_planning_built_in_algorithms_imports_no_torch():
    program = (
        "import sys; from fedtab.study.models import *; "
        "resolve_models({'resnet': {'sweep': {'algorithm': list(NET_ALGORITHMS)}}}, 'cpu'); "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    assert "fedtab.settings.algorithms" in loaded
    assert "torch" not in loaded


@pytest.mark.parametrize("source", [MEDIAN, LEGACY_MEDIAN], ids=["today's", "0.2.0's"])
def test_the_documented_algorithm_takes_the_median(tmp_path, source):
    model = own(tmp_path, source, step=0.5, batch_size=8)
    training = start(model, [20, 0, 9, 33])
    learner, traffic, trainer = (
        training.learner,
        training.clients.traffic,
        training.parts[0].trainer,
    )
    before, sent = learner.current, traffic.bytes_up
    (stack, _) = trainer.stacks
    updates = (trainer.train(stack, before, 1) - before).numpy()
    learner.train_round(1)
    median = np.median(updates, axis=0)
    np.testing.assert_allclose(learner.current, before.numpy() + 0.5 * median, atol=1e-7)
    assert learner.logged() == {"spread": pytest.approx(np.abs(updates - median).mean())}
    assert traffic.bytes_up - sent == 3 * before.nbytes + 4 * 24
    assert {"fedtab.nets.architectures.mlp", "fedtab.algorithm"} < set(model.modules())


def test_a_stored_model_needs_no_file(tmp_path):
    model = own(tmp_path, hidden=[5])
    learner, (schema, rows) = start(model, [20, 9]).learner, make_table(9)
    learner.train_round(1)
    model.algorithm_file.unlink()
    restored = restore(learner.model().arrays(), schema, stored_settings("mlp", model.values()))
    expected = learner.model().predict(rows.features)
    np.testing.assert_array_equal(restored.predict(rows.features), expected)


def test_only_a_change_to_the_files_code_counts(tmp_path):
    first = own(tmp_path)
    assert (
        own(tmp_path, f"# A remark.\n\n{MEDIAN}".replace("Move", "Shift")).own_code
        == first.own_code
    )
    edited = own(tmp_path, MEDIAN.replace("Field(1.0", "Field(0.9"))
    assert edited.own_code not in ("", first.own_code)
    assert (first.values()["step"], edited.values()["step"]) == (1.0, 0.9)
    assert models_of()[0].own_code == ""
    borrowing = own(tmp_path, f"from fedtab.nets.algorithms.moon import Moon\n{MEDIAN}")
    assert "fedtab.nets.algorithms.moon" in borrowing.modules()


@pytest.mark.parametrize(
    ("source", "given", "message"),
    [
        (MEDIAN, {"step": 2}, "models.m.step: 2 should be less than or equal to 1."),
        (MEDIAN, {"stp": 2}, "models.m.stp: unknown key. Did you mean 'step'?"),
        (MEDIAN, {"algorithm": "my_method.py:Medain"}, "no class 'Medain'. Did you mean 'Median'?"),
        (MEDIAN.replace("step:", "rounds:"), {}, "defines 'rounds', a name that fedtab uses"),
        (MEDIAN.replace("step: float", "step: 'Flot'"), {}, "name 'Flot' is not defined"),
        (MEDIAN.replace("(AlgorithmSettings)", ""), {}, "Median.Settings should be a subclass"),
        ("class Median: pass", {}, "Median should be a subclass of fedtab.algorithm.Algorithm"),
        ("\ndef broken(:", {}, "my_method.py, line 2: SyntaxError: invalid syntax"),
        ("\n\nimport absent", {}, "my_method.py, line 3: ModuleNotFoundError: No module named"),
        ("raise SystemExit(3)", {}, "my_method.py, line 1: SystemExit: 3"),
        (
            f"{OPENING}from pydantic import model_validator\n"
            "class Median(FedAvg):\n"
            "    class Settings(AlgorithmSettings):\n"
            "        @model_validator(mode='after')\n"
            "        def check(self): return 1 / 0\n",
            {},
            "my_method.py, line 6: ZeroDivisionError",
        ),
    ],
    ids=lambda value: "" if not isinstance(value, str) or "\n" in value else value,
)
def test_a_fault_in_the_file_is_named(tmp_path, source, given, message):
    with pytest.raises(FedtabError) as caught:
        own(tmp_path, source, **given)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "should return the next model, a tensor of shape"),
        ("self.log['round'] = 1; return model", "logs 'round', which the history has already"),
    ],
)
def test_a_misused_interface_is_named(tmp_path, body, message):
    source = f"{OPENING}class Median(FedAvg):\n    def run_round(self, model, number): {body}"
    learner = start(own(tmp_path, source), [9]).learner
    with pytest.raises(FedtabError, match=message):
        learner.train_round(1)
        learner.logged()
