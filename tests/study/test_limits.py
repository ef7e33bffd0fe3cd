"""Studies that would exhaust the machine are refused in one line, before any work."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from fedtab.data.table import read_table_manifest
from fedtab.errors import FedtabError
from fedtab.settings import weights
from fedtab.study.plan import work_left
from fedtab.study.reading import read_yaml
from fedtab.study.search_space import _corners, points_to_check
from tests.studies import clinic, make_run, plan_of, study_of, visits

pytestmark = pytest.mark.usefixtures("here")


def aliases(first, levels, times):
    later = (f"&a{n + 1} [{', '.join([f'*a{n}'] * times)}]" for n in range(levels))
    return f"[&a0 {first}, {', '.join(later)}]"


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        ("[" * 2000 + "]" * 2000, "line 2: .* 30 levels"),
        ("{a: " * 2000 + "}" * 2000, "line 2: .* 30 levels"),
        (aliases("[x]", 2000, 1), "line 2: .* 30 levels"),
        ("&itself [*itself]", "line 2: .* 30 levels"),
        (aliases("[x, x, x, x, x, x, x, x, x, x]", 9, 10), "line 2: its aliases .* 1,000,000"),
        (aliases("x" * 100_000, 1, 11), "line 2: its aliases .* 1,000,000"),
        ("x" * 1_000_000, "larger than the limit of 1,000,000 bytes"),
    ],
    ids=["lists", "mappings", "chain", "loop", "aliases", "long alias", "size"],
)
def test_a_file_beyond_a_limit(value, fault):
    Path("study.yaml").write_text(f"name: s\ndescription: {value}\n")
    with pytest.raises(FedtabError, match=rf"^study\.yaml.*{fault}.*\.$"):
        read_yaml(Path("study.yaml"))


def test_aliases_and_depth_within_the_limits_are_read():
    text = f"a: &a {{b: 1}}\nc: {{<<: *a, d: *a}}\ne: {'[' * 29}{']' * 29}"
    Path("study.yaml").write_text(text)
    assert read_yaml(Path("study.yaml")) == yaml.safe_load(text)


SEARCH = {"depth": [*range(1, 11)], "bins": [*range(2, 52)], "patience": [*range(1, 51)]}


@pytest.mark.parametrize(
    "many",
    [
        {"sweep": {"learning_rate": [n / 1000 for n in range(1, 201)]}},
        {"per_dataset": {f"set{n}": {"l2": 2} for n in range(200)}},
    ],
    ids=["sweep", "per_dataset"],
)
def test_a_large_search_many_times(many):
    with pytest.raises(FedtabError, match=r"models\.gbdt: .* the limit is 50,000"):
        plan_of(models={"gbdt": {"search": SEARCH, **many}})


def test_the_points_of_a_search_are_counted_as_they_are_checked():
    assert points_to_check({"search": SEARCH}) == len(list(_corners(SEARCH))) + 5


WIDE = [16384] * 64


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ({"type": "mlp", "hidden": WIDE}, "hidden"),
        ({"type": "resnet", "hidden": WIDE, "width": 16384}, "hidden"),
        ({"type": "mlp", "search": {"hidden": [[8], WIDE]}}, "search.hidden"),
        ({"type": "mlp", "algorithm": "adcol", "discriminator": WIDE}, "discriminator"),
    ],
)
def test_a_network_that_cannot_fit(model, key):
    with pytest.raises(FedtabError, match=rf"models\.big\.{key}: .* limit is 1,000,000,000"):
        plan_of({"models": ["big"]}, models={"big": model})


def test_a_network_that_only_its_inputs_make_too_large(monkeypatch):
    (run,) = plan_of({"models": ["mlp"]}, models={"mlp": {"hidden": [100]}}).runs
    monkeypatch.setattr(weights, "MOST_WEIGHTS", 300)  # 200 of them are known beforehand
    with pytest.raises(FedtabError, match=r"hidden: .* limit is 300"):
        make_run(run)


def test_the_estimate_counts_a_networks_weights():
    plan = plan_of({"models": ["mlp"]}, models={"mlp": {"hidden": [16384, 16384]}})
    (estimate,) = work_left(plan).runs.values()
    assert estimate.mb > 5 * 1024  # a GiB each: the weights, their gradients, Adam's two, the best


def test_a_spec_longer_than_a_command_line_reaches_its_job():
    wards = {f"ward number {n:04} of the hospital: department 01": "A" for n in range(3000)}
    study = study_of(datasets={"clinic": clinic(values={"hospital": wards | {"B": "Zürich"}})})
    Path("study.yaml").write_text(yaml.safe_dump(study))
    visits().to_csv("visits.csv", index=False)
    command = [
        Path(sys.executable).with_name("fedtab"),
        "run",
        "results/t/data/clinic/manifest.json",
    ]
    subprocess.run(command, check=True, capture_output=True)
    assert "Zürich" in read_table_manifest(Path("results/t/data/clinic"))["sites"]
