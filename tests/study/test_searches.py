from pathlib import Path

import pytest
import yaml

from fedtab.cli.listing import list_plan
from fedtab.errors import FedtabError
from fedtab.layout import WORKFLOW
from fedtab.runs.grid import RunKey
from fedtab.study import estimates
from fedtab.study.models import resolve_models
from fedtab.study.plan import work_left
from fedtab.study.study import read_study
from tests.studies import clinic, plan_of

pytestmark = pytest.mark.usefixtures("here")

DEPTH = {"search": {"depth": [2, 3]}}
PROX = {"type": "mlp", "algorithm": "fedprox"}
SKEWED = {"partitions": ["labels-1", "natural"], "clients": [3, "sites"]}
PRIVATE = {"epsilon": 1, "rounds": 50, "depth": 4, "bins": 32}
TWO = {"clinic": clinic(), "other": clinic()}


def resolved(model):
    return resolve_models({"m": {"type": "gbdt", **model}}, "cpu")["m"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"search": ["depth"]}, r"m\.search: \['depth'\] should give each setting"),
        ({"search": {"depth": 3}}, r"m\.search\.depth: 3 should be a list"),
        ({"search": {"depth": []}}, r"m\.search\.depth: \[\] should be a list"),
        ({"search": {"depth": [3, 4, 17]}}, r"m\.search\.depth: 17 should be less"),
        ({"search": {"depth": [3, "3"]}}, "each choice once"),
        ({"search": {"dept": [3]}}, r"m\.search\.dept: unknown key\. Did you mean 'depth'"),
        ({"search": {"depth": {"low": 2, "high": 4.5}}}, r"m\.search\.depth: 4\.5"),
        ({"search": {"depth": {"low": 4, "high": 2}}}, "should be below high"),
        ({"search": {"depth": {"low": 2, "hi": 4}}}, r"depth\.hi: unknown key"),
        ({"search": {"l2": {"low": 0, "high": 1, "log": True}}}, "should be above 0"),
        ({"search": {"algorithm": ["solo"]}}, "algorithm cannot be searched"),
        ({"search": {"epsilon": [1, 2]}}, "epsilon cannot be searched"),
        ({**DEPTH, "epsilon": 1}, "cannot go with `epsilon`"),
        ({**DEPTH, "sweep": {"epsilon": [None, 1]}}, "cannot go with `epsilon`"),
        ({**DEPTH, "per_dataset": {"a": {"epsilon": 1}}}, r"a\.search cannot go with `epsilon`"),
        ({**DEPTH, "trials": 0}, r"m\.trials: 0 should be greater"),
        ({**DEPTH, "trails": 5}, "Did you mean 'trials'"),
        ({**DEPTH, "tune_on": "all"}, r"m\.tune_on: 'all' is not allowed"),
        ({**DEPTH, "sweep": {"trials": [1]}}, "trials cannot be swept"),
        ({"trials": 5}, r"m\.trials: needs a `search`"),
        ({"type": "xgb", "epsilon": 1}, "does not apply to xgb. It is a setting of gbdt"),
        ({"type": "mlp", "search": {"mu": [1]}}, r"m\.search\.mu: does not apply to fedavg"),
        ({**PROX, "search": {"mu": [1]}, "tune_on": "iid"}, "cannot go with mu"),
        (
            {"type": "mlp", "search": {"optimizer": ["sgd", "adam"], "momentum": [0.5, 0.9]}},
            r"m\.search\.momentum: needs `optimizer: sgd`",
        ),
        ({"per_dataset": ["a"]}, r"m\.per_dataset: \['a'\] should give settings"),
        ({"per_dataset": {"a": 3}}, r"m\.per_dataset\.a: 3 should hold"),
        ({"per_dataset": {"a": {"depth": 0}}}, r"m\.per_dataset\.a\.depth: 0 should"),
        ({"depth": 0, "per_dataset": {"a": {}}}, r"m\.depth: 0 should"),
        ({"per_dataset": {"a": {"trials": 3}}}, r"a\.trials: needs a `search`"),
        ({"per_dataset": {"a": {"search": {"depth": [0]}}}}, r"a\.search\.depth: 0 should"),
        ({"sweep": {"depth": [1]}, "per_dataset": {"a": {"depth": 2}}}, r"in models\.m\.per_d"),
        ({"sweep": {"depth": [1]}, "per_dataset": {"a": DEPTH}}, r"per_dataset\.a\.search"),
        *(
            ({"per_dataset": {"a": {key: "x"}}}, rf"a\.{key} cannot differ by data set")
            for key in ("type", "algorithm", "device", "sweep", "per_dataset")
        ),
    ],
)
def test_faults_are_named_by_their_place(model, message):
    with pytest.raises(FedtabError, match=message):
        resolved(model)


def test_an_unknown_data_set_is_refused_and_an_unused_one_is_not():
    with pytest.raises(FedtabError, match=r"gbdt\.per_dataset: 'clinc' is unknown.*'clinic'"):
        plan_of(models={"gbdt": {"per_dataset": {"clinc": {"depth": 2}}}})
    assert plan_of(models={"gbdt": {"per_dataset": {"adult": {"depth": 2}}}}).runs


def test_values_take_the_type_of_their_setting():
    written = {"depth": {"low": 2.0, "high": "8"}, "l2": {"low": 1, "high": 2}, "bins": None}
    search = resolved({"search": {**written, "learning_rate": [1, "1e-3"]}}).search
    assert repr(search.space) == repr(
        {
            "depth": {"low": 2, "high": 8, "log": False},
            "l2": {"low": 1.0, "high": 2.0, "log": False},
            "learning_rate": [0.001, 1.0],
        }
    )
    assert search.most_trials == 20


def test_an_entry_has_the_last_word_on_what_is_fixed_or_searched():
    own = {"a": {"depth": 5}, "b": {"search": {"bins": [8, 16]}}, "c": {"search": None}, "d": None}
    given = {"bins": 32, "trials": 3, "search": {"depth": [2, 3], "l2": [1, 2]}}
    model = resolved({**given, "per_dataset": own})
    assert (list(model.on("a").search.space), model.on("a").values()["depth"]) == (["l2"], 5)
    assert (list(model.on("b").search.space), model.on("b").search.trials) == (["bins"], 3)
    assert model.on("c").values() == resolved({"bins": 32}).values()
    assert model.on("d") is model


def test_an_entry_gives_the_stamps_of_the_plain_settings_and_leaves_other_data_sets_alone():
    def stamps(model):
        plan = plan_of({"datasets": list(TWO)}, datasets=TWO, models={"gbdt": model})
        return [run.stamp for run in plan.runs]

    plain, shallow = stamps({}), stamps({"depth": 2})
    assert stamps({"per_dataset": {"other": {"depth": 2}}}) == [plain[0], shallow[1]]
    assert stamps({"per_dataset": {"other": DEPTH}}) == [plain[0], stamps(DEPTH)[1]]
    assert stamps({"search": None, "trials": 5}) == plain != stamps(DEPTH)


def test_each_member_of_a_sweep_has_the_entries_and_its_own_search():
    model = {"sweep": {"l2": [1, 2]}, "per_dataset": {"clinic": {**DEPTH, "rounds": 7}}}
    searches = plan_of(models={"gbdt": model}).searches
    specs = {key.model: step.settings["settings"] for key, step in searches.items()}
    found = {name: (spec["l2"], spec["rounds"]) for name, spec in specs.items()}
    assert found == {"gbdt-l2-1": (1, 7), "gbdt-l2-2": (2, 7)}


def test_a_sweep_may_hold_a_value_that_specs_leave_out():
    models = resolve_models({"gbdt": {"sweep": {"secure_aggregation": [False, True]}}}, "cpu")
    values = [model.sweep.values for model in models.values() if model.sweep]
    assert values == [{"secure_aggregation": False}, {"secure_aggregation": True}]


def test_an_experiment_may_have_its_own_seeds():
    experiments = [
        {"datasets": ["clinic"], "models": ["gbdt"], "seeds": [5, 5, 0]},
        {"datasets": ["clinic"], "models": ["gbdt", "rf"]},
    ]
    runs = plan_of(experiments=experiments).study.runs
    assert [(key.model, key.seed) for key in runs] == [("gbdt", 5), ("gbdt", 0), ("rf", 0)]
    for seeds in ([], [-1], [True], ["a"]):
        with pytest.raises(FedtabError, match=r"experiments\[0\]\.seeds"):
            plan_of({"seeds": seeds})


def test_one_search_for_each_seed_serves_all_partitions():
    plan = plan_of(SKEWED, seeds=[0, 1], models={"gbdt": DEPTH})
    assert list(plan.searches) == [RunKey("clinic", "iid", 10, "gbdt", seed) for seed in (0, 1)]
    assert "results/t/shards/clinic/iid/10/1/manifest.json" in [step.output for step in plan]
    assert not plan.study.notices


@pytest.mark.parametrize(
    ("model", "experiment"),
    [
        ({"type": "gbdt", **DEPTH, "tune_on": "each"}, SKEWED),
        ({**PROX, "search": {"mu": [0.1, 1], "learning_rate": [0.1]}}, SKEWED),
        ({"type": "mlp", "local_epochs": [1, 2, 3], "search": {"batch_size": [8]}}, SKEWED),
        ({"type": "gbdt", "algorithm": "solo", **DEPTH}, {"partitions": ["vertical"]}),
    ],
)
def test_searches_that_run_where_the_model_is_scored(model, experiment):
    plan = plan_of({**experiment, "models": ["m"]}, models={"m": model})
    assert list(plan.searches) == plan.study.runs


def test_a_change_to_the_search_reaches_its_runs():
    changes = ({}, {"trials": 1}, {"search": {"depth": [2, 4]}}, {"tune_on": "each"})
    specs = [plan_of(models={"gbdt": DEPTH | change}).runs[0].stamp.spec for change in changes]
    assert len(set(specs)) == len(changes)
    assert plan_of(models={"gbdt": {"search": {"depth": [3, 2]}}}).runs[0].stamp.spec == specs[0]


def test_uneven_searches_get_a_notice():
    models = {"gbdt": DEPTH, "rf": {**DEPTH, "per_dataset": {"other": {"trials": 5}}}}
    models["prox"] = {**PROX, "search": {"mu": [0.1, 1]}}
    experiment = {"datasets": list(TWO), "models": list(models)}
    places, budgets = plan_of(experiment, datasets=TWO, models=models).study.notices
    assert budgets == "Searches differ in trials (other): 20 for gbdt, prox; 5 for rf."
    assert "(clinic, other): on each partition for prox" in places


@pytest.mark.parametrize("files", [["paper"], ["paper", "wide-search"], ["non-iid"]])
def test_the_presets_give_every_model_an_equal_search(files):
    study = read_study(*(WORKFLOW / "config" / f"{name}.yaml" for name in files))
    assert len({(m.search.trials, m.search.on_each) for m in study.models.values()}) == 1


def test_the_wide_search_has_spaces_for_later_models_and_adds_no_run():
    paper, wide = (WORKFLOW / "config" / f"{name}.yaml" for name in ("paper", "wide-search"))
    models = read_study(paper, wide).models
    assert models.keys() == read_study(paper).models.keys()
    assert models["gbdt"].search.space == models["xgb"].search.space
    later = ["glm", "tabm", "mlp-fedsgd", "gbdt-sampled"]
    plan = plan_of({"models": later}, models=yaml.safe_load(wide.read_text())["models"])
    assert all(plan.study.models[name].search for name in later)
    assert not plan.study.notices


def test_the_plan_lists_searches_and_counts_their_trials():
    def plan_with(trials):
        search = {"search": {"l2": {"low": 1, "high": 9}}, "trials": trials}
        return plan_of({"datasets": ["adult"]}, models={"gbdt": search})

    few, many = (
        sum(e.seconds for e in work_left(plan_with(n)).searches.values()) for n in (1, 200)
    )
    assert many > 10 * few
    lines = list_plan(plan_with(7))
    assert lines[2].split()[:8] == ["adult", "iid", "10", "gbdt", "0", "7", "to", "do"]
    assert any(line.startswith("  searches: 1, ") for line in lines)


@pytest.mark.parametrize(
    ("cheap", "dear"),
    [
        ({"bins": 16}, {"bins": 255}),
        ({"patience": 5, "rounds": 2000}, {"patience": None, "rounds": 2000}),
        ({}, {"secure_aggregation": True}),
        ({"encryption": "paillier", "key_bits": 1024}, {"encryption": "paillier"}),
        (PRIVATE, {**PRIVATE, "mechanism": "gaussian"}),
        ({"type": "mlp", "batch_size": 128}, {"type": "mlp", "batch_size": 8}),
        ({"type": "linear"}, {"type": "mlp", "hidden": [512]}),
    ],
)
def test_estimates_follow_the_settings(cheap, dear):
    dataset = plan_of({"datasets": ["adult"]}).study.datasets["adult"]
    size = estimates.size_of(dataset, Path("none"))
    low, high = (estimates.training(size, resolved(m), at_most=False) for m in (cheap, dear))
    assert low.seconds < high.seconds
