from collections import Counter
from pathlib import Path

import pytest

from fedtab.errors import FedtabError
from fedtab.layout import PRESETS, STUDY_TEMPLATE
from fedtab.study.study import read_study
from tests.studies import MODELS, clinic, plan_of

pytestmark = pytest.mark.usefixtures("here")
OVERRULED = "is not searched, because a fixed setting decides it or leaves it without effect."


@pytest.mark.parametrize(
    ("experiment", "keys", "message"),
    [
        ({}, {"seed": [1]}, "seed: unknown key. Did you mean 'seeds'"),
        ({"client": [3]}, {}, r"experiments\[0\].client: unknown key. Did you mean 'clients'"),
        ({"datasets": ["adlut"]}, {}, "'adlut' is unknown. Did you mean 'adult'"),
        ({"models": ["F-XGB"]}, {}, "'F-XGB' is unknown. Did you mean 'xgb'"),
        ({"models": []}, {}, r"models: \[\] should not be empty"),
        ({"partitions": ["dirichelt-0.5"]}, {}, "Did you mean 'dirichlet-BETA'"),
        ({"partitions": ["iid-2"]}, {}, "Did you mean 'iid'"),
        ({"partitions": ["dirichlet-0"]}, {}, "BETA should be a number from 0.001"),
        ({"partitions": ["noise-nan"]}, {}, "SIGMA should be a number"),
        ({"partitions": ["labels-1.5"]}, {}, "K should be a whole number"),
        ({"clients": [0]}, {}, r"clients\[0\]: 0 should be a whole number from 1 to 10000"),
        ({"clients": [True]}, {}, "True should be a whole number"),
        ({"target_score": -0.1}, {}, "target_score: -0.1 should be greater than 0"),
        ({"target_score": float("nan")}, {}, "target_score: nan should be a finite number"),
        ({"target_score": True}, {}, "target_score: True should be a number"),
        ({"target_score": 85}, {}, "target_score of 'experiment-1' is 85.*from 0 to 1"),
        (
            {"target_score": 0.8, "datasets": ["clinic", "wine"]},
            {},
            "an MSE if all are regressions",
        ),
        (
            {},
            {"models": {"mlp": {"algorithm": "partialfed", "personal_layers": ["norm"]}}},
            "no norm layers",
        ),
        ({}, {"models": {"mlp": {"algorithm": "~nobody-such/x.py:M"}}}, "x.py cannot be read"),
        ({}, {"seeds": [-1]}, r"seeds\[0\]: -1 should be greater than or equal to 0"),
        ({}, {"name": "../up"}, "name: '../up' becomes part of a path"),
        ({}, {"device": "gpu"}, "device: 'gpu' is not allowed.*auto, cpu, cuda"),
        ({}, {"models": {"gbdt": {"dept": 3}}}, "models.gbdt.dept: unknown key.*mean 'depth'"),
        ({}, {"models": {"gbdt": {"depth": 0}}}, "models.gbdt.depth: 0 should be greater"),
        ({}, {"models": {"rf": {"rounds": 3}}}, "models.rf.rounds: unknown key.*mean 'trees'"),
        ({}, {"datasets": {"clinic": clinic(path="~nobody-such/x")}}, "x cannot be read"),
        ({}, {"models": {"gbtd": {"depth": 3}}}, "models.gbtd: unknown model.*mean 'gbdt'"),
        ({}, {"models": {"mlp": {"algorithm": "fedav"}}}, "'fedav'.*Did you mean 'fedavg'"),
        ({}, {"models": {"big": {"type": "mpl"}}}, "models.big.type: 'mpl'.*mean 'mlp'"),
        ({}, {"models": {"rf": {"type": "gbdt"}}}, "'rf' is built in"),
        ({}, {"figures": {"client": {"width": 7}}}, "figures: 'client'.*mean 'clients'"),
        ({}, {"figures": {"clients": {"widht": 7}}}, "figures.clients.widht.*mean 'width'"),
        ({}, {"datasets": {"hart": {"rows": 50}}}, "datasets.hart: not in.*mean 'heart'"),
        ({}, {"datasets": {"clinic": clinic(task="regresion")}}, "Did you mean 'regression'"),
        ({}, {"datasets": {"clinic": clinic(path="gone.csv")}}, "path: .*gone.csv cannot be read"),
        ({}, {"datasets": {"clinic": clinic(drop="outcome")}}, "drop: 'outcome' is the target"),
        ({}, {"datasets": {"clinic": {"path": "x", "task": "regression"}}}, "target is required"),
        ({"clients": list(range(1, 1002))}, {"seeds": list(range(100))}, "limit is 100,000"),
        ({"datasets": ["wine"], "partitions": ["labels-1"]}, {}, "No run is possible.*classes"),
    ],
)
def test_a_mistake_is_named_with_its_cure(experiment, keys, message):
    with pytest.raises(FedtabError, match=f"In study.yaml:\n.*{message}"):
        plan_of(experiment, **keys)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name: a\nname: b\n", "'name' is given twice"),
        (b"name: [a\n", "not valid YAML"),
        (b"- a\n", "key: value"),
        (b"name: Z\xfcrich\n", "not UTF-8"),
        (b"", "name is required"),
    ],
)
def test_a_broken_study_file_is_named(content, message):
    Path("s.yaml").write_bytes(content)
    with pytest.raises(FedtabError, match=f"(?s)s.yaml.*{message}"):
        read_study(Path("s.yaml"))


def test_what_cannot_exist_is_left_out_with_a_notice():
    study = plan_of({"datasets": ["wine", "clinic"], "partitions": ["labels-1", "natural"]}).study
    assert {run.dataset for run in study.runs} == set(study.datasets) == {"clinic"}
    assert [notice.partition(":")[0] for notice in study.notices] == [
        "Left out labels-1 on wine",
        "Left out natural on wine",
    ]


def test_a_run_that_experiments_share_is_planned_once():
    experiments = [{"datasets": ["clinic"], "clients": counts} for counts in ([3, 5, 5], [5, 7])]
    assert len(plan_of(experiments=experiments).runs) == 3 * len(MODELS)


def test_equal_settings_give_equal_specs_however_they_are_written():
    def spec(**keys):
        return (
            plan_of({"models": ["mlp"], "clients": keys.pop("clients")}, **keys).runs[0].stamp.spec
        )

    plain = spec(clients=[3], models={})
    # As Snakemake's --config and YAML's 1e-3 deliver them.
    as_text = {"learning_rate": "1e-3", "rounds": "300", "device": "cpu"}
    assert spec(clients=["3"], seeds=["0"], models={"mlp": as_text}) == plain
    assert spec(clients=[3], models={"mlp": {"learning_rate": 0.002}}) != plain


def test_a_path_is_relative_to_the_study_and_counts_by_content():
    expected = plan_of().runs[0].sources[0].stamp.spec
    Path("my studies").mkdir()
    Path("visits.csv").rename("my studies/renamed.csv")
    changed = plan_of(datasets={"clinic": clinic(path="my studies/renamed.csv")})
    assert changed.runs[0].sources[0].stamp.spec == expected
    Path("my studies/s.yaml").write_text(
        "name: s\nexperiments: [{datasets: [forest]}]\ndatasets: {forest: {path: renamed.csv}}"
    )
    forest = read_study(Path("my studies/s.yaml")).datasets["forest"]
    assert (forest.own_files, forest.downloads) == ([Path("my studies/renamed.csv").absolute()], {})


def test_tables_and_figures_follow_what_the_study_compares():
    def products(models, **experiment):
        variants = {
            "alone": {"type": "gbdt", "algorithm": "solo"},
            "prox": {"type": "mlp", "algorithm": "fedprox", "sweep": {"mu": [0.1, 1]}},
        }
        plan = plan_of({"name": "e", "models": models, **experiment}, models=variants)
        return {Path(output).stem: step for output, step in plan.products.items()}

    plain = products(["mlp", "gbdt"])
    assert products(["gbdt", "alone"]).keys() - plain.keys() == {"gains-e"}
    swept = products(["mlp", "prox"])
    assert swept.keys() - plain.keys() == {"to-target-e", "sweep-clinic"}
    drawn_from = [Path(run.output).parts[-3] for run in swept["sweep-clinic"].sources]
    assert drawn_from == ["prox-mu-0.1", "prox-mu-1"]
    assert products(["gbdt"], target_score=0.8)["to-target-e"].settings["options"] == {
        "target": 0.8
    }


@pytest.mark.parametrize("name", ["non-iid", "heterogeneity"])
def test_a_preset_uses_every_model_that_it_defines(name):
    study = read_study(PRESETS[name])
    used = {model.sweep.of if model.sweep else model.name for model in study.models.values()}
    assert used >= set(study.settings.models)
    assert not study.notices


def test_a_second_file_changes_the_first():
    Path("more.yaml").write_text("seeds: [7]\nmodels: {gbdt: {depth: 2}}")
    study = read_study(PRESETS["paper"], Path("more.yaml"))
    assert {run.seed for run in study.runs} == {7}
    gbdt, xgb = (study.models[name].settings for name in ("gbdt", "xgb"))
    assert (gbdt.depth, gbdt.patience, xgb.patience) == (2, 200, 200)
    spaces = [list(study.models[name].search.space) for name in ("gbdt", "xgb")]
    assert spaces == [["learning_rate"], ["depth", "learning_rate"]]
    assert f"gbdt: depth {OVERRULED}" in study.notices


def test_a_second_file_may_make_a_searched_setting_void():
    Path("more.yaml").write_text("models: {tabnet: {norm: layer}}")
    study = read_study(PRESETS["paper"], Path("more.yaml"))
    assert "n_d" in study.models["tabnet"].search.space
    assert f"tabnet: norm_momentum {OVERRULED}" in study.notices


def test_a_second_file_may_sweep_what_the_first_searches():
    Path("more.yaml").write_text("models: {rf: {sweep: {depth: [2, 9]}}}")
    models = read_study(PRESETS["paper"], Path("more.yaml")).models
    forests = [model for model in models.values() if model.type == "rf"]
    assert [(model.settings.depth, model.search) for model in forests] == [(2, None), (9, None)]


def test_the_paper_is_its_whole_grid():
    study = read_study(PRESETS["paper"])
    divisions = Counter(partition for _, partition, _ in {run[:3] for run in study.runs})
    assert divisions == {
        "iid": 10 + 4 * 5,
        "dirichlet-0.5": 6,
        "labels-1": 6,
        "labels-2": 3,
        "labels-3": 3,
        "noise-0.1": 9,
        "quantity-0.5": 10,
    }
    assert len(study.runs) == divisions.total() * 6 * 5
    schedules = {name: model.settings.schedule() for name, model in study.models.items()}
    assert {schedule.rounds for schedule in schedules.values()} == {300}
    assert {s.patience for name, s in schedules.items() if name != "rf"} == {200}


@pytest.mark.parametrize(
    ("path", "models"),
    [
        (PRESETS["demo"], MODELS),
        (
            STUDY_TEMPLATE,
            ["glm", "mlp", "mlp-fedsgd", *MODELS[1:], "blend", "glm-solo", "glm-centralised"],
        ),
    ],
)
def test_the_first_studies_need_no_download(path, models):
    study = read_study(path)
    assert list(study.models) == models
    assert not any(dataset.downloads for dataset in study.datasets.values())
