import pytest

from fedtab.errors import FedtabError
from fedtab.registry import MODEL_TYPES
from fedtab.settings.models import model_settings
from fedtab.study.models import resolve_models
from tests.studies import clinic, plan_of

MASKED, PRIVATE = {"secure_aggregation": True}, {"epsilon": 1}
OWN = """
from fedtab.algorithm import FedAvg

class Step(FedAvg):
    def update(self, model, average):
        return (model + average) / 2

class Round(FedAvg):
    def run_round(self, model, number):
        return model
"""


def resolve(kind, values):
    return resolve_models({"m": {"type": kind, **values}}, "cpu")


@pytest.mark.parametrize("kind", [kind for kind in MODEL_TYPES if kind != "blend"])
def test_a_plain_model_keeps_its_spec(kind):
    new = {
        "secure_aggregation",
        "encryption",
        "key_bits",
        "epsilon",
        "delta",
        "mechanism",
        "bounds",
    }
    assert not new & set(resolve(kind, {})["m"].values())


@pytest.mark.parametrize(
    "values",
    [
        MASKED | PRIVATE,
        PRIVATE | {"mechanism": "laplace", "rounds": 7, "bounds": {"age": [0, 120]}},
        PRIVATE | {"mechanism": "gaussian", "patience": None, "algorithm": "centralised"},
        {"encryption": "paillier"},
    ],
)
def test_a_job_gets_the_settings_that_were_planned(values):
    model = resolve("gbdt", values)["m"]
    again = model_settings("gbdt", model.values())
    assert again.model_dump(mode="json") == model.values()
    assert again.schedule() == model.settings.schedule()
    assert (
        again.schedule().keep_last == (again.schedule().patience is None) == ("epsilon" in values)
    )
    assert all(model.values().get(key) == value for key, value in values.items())


@pytest.mark.parametrize(
    ("kind", "values", "culprit"),
    [
        *(("gbdt", MASKED | {"algorithm": a}, "secure_aggregation") for a in ("fel", "solo")),
        *(("mlp", MASKED | {"algorithm": a}, "secure_aggregation") for a in ("adcol", "solo")),
        ("rf", MASKED | {"algorithm": "centralised"}, "secure_aggregation"),
        ("rf", MASKED | {"encryption": "paillier"}, "secure_aggregation"),
        ("xgb", MASKED, "secure_aggregation"),
        *((kind, PRIVATE, "epsilon") for kind in ("xgb", "rf", "mlp")),
        *(("gbdt", {"epsilon": value}, "epsilon") for value in (0, -1, True, float("inf"))),
        ("gbdt", PRIVATE | {"algorithm": "bagging"}, "epsilon"),
        ("gbdt", PRIVATE | {"encryption": "paillier"}, "epsilon"),
        ("gbdt", PRIVATE | {"patience": 5}, "patience"),
        *(("gbdt", PRIVATE | {"delta": value}, "delta") for value in (0, 1)),
        ("gbdt", PRIVATE | {"mechanism": "laplace", "delta": 1e-6}, "delta"),
        *(("gbdt", PRIVATE | {"bounds": {"a": b}}, "bounds") for b in ([1, 1], [0], 3, [0, 1e39])),
        ("gbdt", {"delta": 1e-6}, "delta"),
        ("gbdt", {"mechanism": "laplace"}, "mechanism"),
        ("gbdt", {"key_bits": 1024}, "key_bits"),
        ("gbdt", {"encryption": "paillier", "algorithm": "cyclic"}, "encryption"),
        ("rf", {"algorithm": "bagging"}, "algorithm"),
    ],
)
def test_what_would_not_protect_is_refused_by_name(kind, values, culprit):
    with pytest.raises(FedtabError, match=rf"^models\.m\.{culprit}\b"):
        resolve(kind, values)


def test_an_own_algorithm_is_masked_only_if_it_keeps_the_averaging(tmp_path):
    (file := tmp_path / "own.py").write_text(OWN)
    assert resolve("mlp", MASKED | {"algorithm": f"{file}:Step"})["m"].settings.secure_aggregation
    with pytest.raises(FedtabError, match=r"secure_aggregation: .*run_round"):
        resolve("mlp", MASKED | {"algorithm": f"{file}:Round"})


def test_epsilon_can_be_swept_beside_no_privacy():
    models = resolve("gbdt", {"sweep": {"epsilon": [0.1, 1, None]}})
    assert [m.settings.epsilon for m in models.values() if m.sweep] == [0.1, 1, None]


@pytest.mark.usefixtures("here")
def test_bounds_can_be_given_for_a_data_set_named_by_a_number():
    model = PRIVATE | {"per_dataset": {2020: {"bounds": {"age": [0, 120]}}}}
    plan = plan_of({"datasets": ["2020"]}, datasets={"2020": clinic()}, models={"gbdt": model})
    assert plan.runs[0].settings["settings"]["bounds"] == {"age": [0, 120]}


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (PRIVATE | {"row_share": 0.5}, "row_share"),
        (PRIVATE | {"column_share": 0.5}, "column_share"),
        (PRIVATE | {"gradient_bits": 8}, "gradient_bits"),
        ({"encryption": "paillier", "gradient_bits": 8}, "gradient_bits"),
        ({"algorithm": "bagging", "gradient_bits": 8}, "gradient_bits"),
        ({"gradient_bits": 1}, "gradient_bits"),
        ({"row_share": 0}, "row_share"),
    ],
)
def test_sampling_and_rounding_are_refused_where_they_cannot_apply(values, name):
    with pytest.raises(FedtabError, match=name):
        resolve("gbdt", values)


@pytest.mark.parametrize(
    ("partition", "values", "name"),
    [
        ("iid", PRIVATE, "weight_column"),
        ("vertical", {}, "weight_column"),
        ("vertical", {"gradient_bits": 8}, "gradient_bits"),
    ],
)
def test_trees_that_cannot_honour_weights_or_bits_are_left_out(partition, values, name, here):
    models = {"m": {"type": "gbdt", **values}, "alone": {"type": "gbdt", "algorithm": "solo"}}
    grid = {"datasets": ["t"], "partitions": [partition], "clients": [2], "models": list(models)}
    study = plan_of(grid, datasets={"t": clinic(weight_column="days")}, models=models).study
    assert {run.model for run in study.runs} == {"alone"}
    assert any(f"`{name}`" in notice for notice in study.notices)
