"""Change one thing in a finished study, and see which jobs would run."""

import os
import shutil
from dataclasses import replace

import pytest
import yaml

from tests.studies import SHORT, clinic, study_of
from tests.workflow.project import Project

pytestmark = pytest.mark.xdist_group("rebuilds")

STUDY = study_of(
    experiments=[
        {"name": "a", "datasets": ["clinic"], "models": ["mlp", "resnet", "gbdt"], "clients": [3]},
        {"name": "b", "datasets": ["diabetes"], "models": ["rf"], "clients": [3]},
    ]
)
OF_ALL = {"aggregate", "table datasets", "report"}
FIGURES = ("clients", "curves", "losses", "traffic", "partitions", "tradeoff")
TABLES = ("scores", "all-scores", "per-client", "costs", "messages")
OF_A = OF_ALL | {f"table {kind}-a" for kind in (*TABLES, "auc", "differences")}
OF_A |= {f"figure {kind}-clinic" for kind in (*FIGURES, "calibration", "decision")}
OF_B = OF_ALL | {f"table {kind}-b" for kind in (*TABLES, "r2")}
OF_B |= {f"figure {kind}-diabetes" for kind in FIGURES}
OF_A |= {"table importance-clinic", "figure importance-clinic"}
OF_B |= {"table importance-diabetes", "figure importance-diabetes", "explain diabetes/trees"}
RF = "train diabetes/iid/3/rf/0"


def trains(*models, clients=3, seed=0):
    """With the explanations, which are of the first client count only."""
    families = {"trees" if model in ("rf", "gbdt", "xgb") else "nets" for model in models}
    explanations = {f"explain clinic/{family}" for family in families if clients == 3}
    return {f"train clinic/iid/{clients}/{model}/{seed}" for model in models} | explanations


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.in_checkout(tmp_path_factory.mktemp("finished"), STUDY)
    assert "Of 4 runs: 4 ok" in project.run("--cores", "2", "all")
    return project


@pytest.fixture
def project(finished, tmp_path):
    """The finished study, moved to another folder."""
    return replace(finished, folder=shutil.copytree(finished.folder, tmp_path / "moved here"))


def change_study(project, **keys):
    (project.folder / "config" / "config.yaml").write_text(yaml.safe_dump({**STUDY, **keys}))


def with_first_experiment(**changes):
    first, second = STUDY["experiments"]
    return [{**first, **changes}, second]


def test_moving_new_dates_comments_and_the_device_rebuild_nothing(project):
    for path in sorted(project.folder.rglob("*"), reverse=True):
        path.touch()
    for name in ("fedtab/trees/grower.py", "fedtab/data/split.py", "scripts/train.py"):
        project.edit(name, '"""', '# A comment.\n\n"""Other words. ')
    change_study(project, device="cpu")
    assert project.pending("--set-threads", "train=2", "--cores", "2") == set()


def test_a_figures_settings(project):
    change_study(project, figures={"curves-clinic": {"width": 9}})
    assert project.pending() == {"figure curves-clinic", "report"}


def test_a_figures_module(project):
    project.append("fedtab/report/figures/clients.py")
    assert project.pending() == {"figure clients-clinic", "figure clients-diabetes", "report"}


@pytest.mark.parametrize("name", ["template.html", "style.css"])
def test_the_pages_template_or_style_sheet(project, name):
    project.append(f"fedtab/report/page/{name}", "\n")
    assert project.pending() == {"report"}


def test_a_models_setting(project):
    change_study(project, models={**SHORT, "gbdt": {"rounds": 4}})
    assert project.pending() == trains("gbdt") | OF_A


def test_a_new_seed(project):
    change_study(project, seeds=[0, 1])
    new = {"partition clinic/iid/3/1", "partition diabetes/iid/3/1", "train diabetes/iid/3/rf/1"}
    assert project.pending() == new | trains("mlp", "resnet", "gbdt", seed=1) | OF_A | OF_B


def test_a_new_model(project):
    change_study(
        project, experiments=with_first_experiment(models=["mlp", "resnet", "gbdt", "xgb"])
    )
    assert project.pending() == trains("xgb") | OF_A


def test_a_new_client_count(project):
    change_study(project, experiments=with_first_experiment(clients=[3, 5]))
    new = {"partition clinic/iid/5/0"} | trains("mlp", "resnet", "gbdt", clients=5)
    assert project.pending() == new | OF_A


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("trees/grower", trains("gbdt") | {RF} | OF_A | OF_B),
        ("trees/forest/server", {RF} | OF_B),
        ("nets/server", trains("mlp", "resnet") | OF_A),
        ("nets/architectures/resnet", trains("resnet") | OF_A),
    ],
)
def test_a_models_source(project, module, expected):
    project.append(f"fedtab/{module}.py")
    assert project.pending() == expected


def test_an_explanations_source(project):
    project.append("fedtab/explain/permutation.py")
    explained = {job for job in OF_A | OF_B | trains("mlp", "gbdt") if job.startswith("explain")}
    drawn = {job for job in OF_A | OF_B if "importance" in job}
    assert project.pending() == explained | drawn | {"report"}


def test_an_algorithm_added_and_then_edited(project):
    algorithms = project.folder / "fedtab" / "nets" / "algorithms"
    shutil.copy(algorithms / "fedavg.py", algorithms / "twin.py")
    line = 'NET_ALGORITHMS = {"twin": NetAlgorithm("twin"),'
    project.edit("fedtab/registry.py", "NET_ALGORITHMS = {", line)
    change_study(
        project,
        experiments=with_first_experiment(models=["mlp", "resnet", "gbdt", "twin"]),
        models={**SHORT, "twin": {"type": "mlp", "algorithm": "twin", "rounds": 3}},
    )
    drawn = OF_A | {"table to-target-a", "explain clinic/nets"}
    assert project.pending() == trains("twin") | drawn
    project.run("--cores", "1", "results/t/runs/clinic/iid/3/twin/0/record.json")
    assert project.pending() == drawn
    project.append("fedtab/nets/algorithms/twin.py")
    assert project.pending() == trains("twin") | drawn


def test_the_users_file_even_if_its_shards_are_gone(project):
    project.append("config/visits.csv", "50,5.0,east,A,1,home,9\n")
    shutil.rmtree(project.results / "shards")
    again = {"preprocess clinic", "partition clinic/iid/3/0"}
    assert project.pending() == again | trains("mlp", "resnet", "gbdt") | OF_A


def test_a_deleted_run(project):
    shutil.rmtree(project.results / "runs" / "diabetes")
    # The run comes out as it was, so its explanation still holds.
    assert project.pending() == {RF} | OF_B - {"explain diabetes/trees"}


def test_a_change_shows_without_snakemakes_own_notes(project):
    shutil.rmtree(project.folder / ".snakemake")
    change_study(project, models={**SHORT, "rf": {"trees": 4}}, figures={"curves": {"dpi": 90}})
    assert project.pending() == {RF, "figure curves-clinic"} | OF_B


def test_touch_accepts_a_change_for_good(project):
    before = {path: path.read_bytes() for path in project.results.rglob("record.json")}
    project.append("fedtab/trees/grower.py")
    project.run("--touch")
    assert project.pending() == set()
    shutil.rmtree(project.folder / ".snakemake")
    assert project.pending() == set()
    assert before == {path: path.read_bytes() for path in before}


def test_dates_retrain_nothing_even_without_snakemakes_notes(project):
    shutil.rmtree(project.folder / ".snakemake")
    for folder in ("runs", "shards", "data", "tables", "figures", "."):
        for path in sorted((project.results / folder).glob("*" if folder == "." else "**/*")):
            path.touch()
    assert project.pending() == set()


def test_tables_follow_their_runs_whatever_the_dates_say(project):
    change_study(project, models={**SHORT, "rf": {"trees": 4}})
    output = project.run("--cores", "1", "results/t/runs/diabetes/iid/3/rf/0/record.json")
    assert "earlier results until the whole study has run:\n  results/t/metrics.csv" in output
    for path in project.results.rglob("*"):
        os.utime(path, (1e9, 1e9))
    assert project.pending() == OF_B


def test_deleted_data_is_made_again_for_new_runs_only(project):
    for folder in ("data", "shards"):
        shutil.rmtree(project.results / folder)
    assert project.pending() == set()
    change_study(project, experiments=with_first_experiment(models=["mlp", "resnet", "gbdt", "rf"]))
    assert (
        project.pending() == {"preprocess clinic", "partition clinic/iid/3/0"} | trains("rf") | OF_A
    )


def test_each_file_of_a_table_is_made_again_and_former_tables_go(project):
    tables = project.results / "tables"
    (tables / "costs-b.tex").unlink()
    (tables / "mine.md").write_text("notes")
    change_study(project, experiments=with_first_experiment(name="c"))
    project.run("--cores", "2")
    assert (tables / "costs-b.tex").exists()
    assert {path.name for path in tables.glob("[sm]*.md")} == {
        "scores-b.md",
        "scores-c.md",
        "messages-b.md",
        "messages-c.md",
        "mine.md",
    }
    assert not list(tables.glob("scores-a*"))


def test_the_credit_of_a_data_set(project):
    change_study(project, datasets={"clinic": clinic(credit="The clinic")})
    assert project.pending() == {"table datasets", "report"}
