import copy
import sys

import pytest
from snakemake.utils import update_config

from fedtab.jobs import snakemake
from fedtab.jobs.snakemake import merged_config, separate_studies


@pytest.mark.parametrize(
    ("words", "studies", "others"),
    [
        ("paper mine.yaml -n", "paper mine.yaml", "-n"),
        ("--cores 4 demo", "demo", "--cores 4"),
        ("--configfile=a.yaml all", "a.yaml", "all"),
        ("--profile p.yaml ./results/t/metrics.csv", "", "--profile p.yaml results/t/metrics.csv"),
    ],
)
def test_studies_are_told_from_snakemakes_words(words, studies, others):
    assert separate_studies(words.split()) == (studies.split(), others.split())


def test_study_files_merge_as_in_snakemake():
    first = {"seeds": [0, 1], "models": {"gbdt": {"depth": 3, "rounds": 9}, "rf": {"trees": 5}}}
    second = {"seeds": [2], "models": {"gbdt": {"depth": 4}, "rf": None}, "name": "b"}
    expected = copy.deepcopy(first)
    update_config(expected, second)
    assert merged_config(first, second) == expected


@pytest.mark.parametrize("words", ["", "all", "--cores 4", "all -c2", "--cores=all", "-j 3"])
def test_cores_do_not_change_what_is_left_to_do(here, words):
    assert snakemake.goes_by_files_alone(words.split())


@pytest.mark.parametrize("words", ["-n", "-F", "--cores 0", "--cores", "--unlock", "results/a"])
def test_any_other_argument_is_for_snakemake_to_judge(here, words):
    assert not snakemake.goes_by_files_alone(words.split())


@pytest.mark.parametrize("folder", [snakemake.LOCKS, snakemake.INCOMPLETE, "profiles/default"])
def test_so_are_locks_unfinished_jobs_and_the_users_profile(here, folder):
    (here / folder).mkdir(parents=True)
    (here / folder / "file").touch()
    assert not snakemake.goes_by_files_alone([])


def test_a_deferred_module_is_imported_on_first_use(here, monkeypatch):
    (here / "slow_one.py").write_text("VALUE = 3")
    monkeypatch.syspath_prepend(here)
    with snakemake._deferred("slow_one"):
        import slow_one
    assert "slow_one" not in sys.modules
    assert slow_one.VALUE == sys.modules.pop("slow_one").VALUE == 3
