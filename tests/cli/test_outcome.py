from pathlib import Path

from fedtab.cli.outcome import mark_failed_runs
from fedtab.files import write_text
from fedtab.jobs.script import ERROR_MARK
from fedtab.study.plan import Plan
from fedtab.study.study import read_study


def test_a_cell_in_the_cause_of_a_failure_stays_in_the_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.yaml").write_text(
        "name: t\nseeds: [0]\nexperiments:\n"
        "- {datasets: [synthetic, wine], partitions: [iid], clients: [2], models: [gbdt]}\n"
    )
    plan = Plan(read_study(Path("study.yaml")))
    failed = {"Row 7 holds 'Jane Doe'.": plan.data("synthetic"), "Out of memory": plan.runs[1]}
    for cause, step in failed.items():
        write_text(Path(step.log), ERROR_MARK + cause)
    mark_failed_runs(plan, list(failed.values()))

    unread, other = (Path(run.output).with_name("failure.txt").read_text() for run in plan.runs)
    assert "Jane" not in unread
    assert plan.data("synthetic").log in unread
    assert other == "Out of memory\n"
