import copy

import pytest
from snakemake.utils import update_config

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
