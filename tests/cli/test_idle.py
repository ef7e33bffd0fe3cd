import os
from pathlib import Path

import pytest
import yaml

from fedtab.cli.idle import NOTHING_TO_DO, say_if_idle
from fedtab.jobs.stamps import write_stamp
from tests.studies import make_run, plan_of, study_of

STUDY = [Path("study.yaml")]


@pytest.fixture
def plan(here):
    """A finished study, whose tables and figures are empty files."""
    plan = plan_of()
    STUDY[0].write_text(yaml.safe_dump(study_of()))
    make_run(plan.runs[0])
    for step in plan:
        for path in map(Path, step.outputs):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        write_stamp(Path(step.output), step.stamp)
    assert NOTHING_TO_DO in say_if_idle(STUDY, [])
    return plan


@pytest.mark.parametrize(
    "change",
    [
        lambda plan: STUDY[0].write_text(yaml.safe_dump(study_of(seeds=[0, 1]))),
        lambda plan: Path("visits.csv").write_text(Path("visits.csv").read_text() + "\n"),
        lambda plan: Path(plan.runs[0].output).with_name("model.npz").unlink(),
        lambda plan: Path("results/t/tables/datasets.tex").unlink(),
        lambda plan: os.utime("results/t/tables/datasets.tex", (1, 1)),
    ],
)
def test_a_change_is_left_to_snakemake(plan, change):
    change(plan)
    assert say_if_idle(STUDY, []) == []
