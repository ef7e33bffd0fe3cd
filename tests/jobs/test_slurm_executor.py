"""The cases that the test cluster cannot bring about, with scripts in place of SLURM's commands."""

import asyncio
import os
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from snakemake_executor_plugin_slurm import Executor
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from fedtab.jobs import slurm
from fedtab.jobs.slurm_executor import MOST_PREEMPTIONS, PatientExecutor
from fedtab.jobs.slurm_groups import Group
from fedtab.settings.study import SiteSettings

STARTED = 1000


@pytest.fixture
def answer(here, monkeypatch):
    monkeypatch.setenv("PATH", str(here))

    def write(command, text):
        Path(command).write_text(f"#!/bin/sh\necho '{text}'")
        Path(command).chmod(0o755)

    write("squeue", "")
    return write


@pytest.fixture
def executor():
    plain = Executor.__new__(Executor)
    plain.workflow, plain.logger, plain._job_submission_executor = (MagicMock() for _ in range(3))
    plain.run_uuid, plain._submitted_job_clusters = "study", set()
    plain.next_seconds_between_status_checks = 0
    plain.workflow.executor_settings.init_seconds_before_status_checks = 0
    plain.workflow.execution_settings.latency_wait = 0
    plain.workflow.scheduler._user_kill = None
    plain.array_jobs, plain._main_event_loop = set(), None
    return PatientExecutor.take_over(plain, SiteSettings(), STARTED)


@pytest.fixture
def submitted():
    job = MagicMock(output=["result"], log=["log"], resources={}, restart_times=2, attempt=1)
    job.name = "train"
    return MagicMock(job=job, external_jobid="7", aux={"slurm_logfile": Path("7.log")})


def outcomes(executor):
    scheduler = executor.workflow.scheduler
    calls = {
        "done": scheduler.finish_callback,
        "failed": scheduler.error_callback,
        "again": executor._job_submission_executor.submit,
    }
    return {name: call.call_count for name, call in calls.items() if call.called}


def poll(executor, submitted):
    async def collect():
        return [job async for job in executor.check_active_jobs([submitted])]

    return "waiting" if asyncio.run(collect()) else outcomes(executor)


@pytest.mark.parametrize(
    ("accounts", "written", "outcome"),
    [
        ("7|COMPLETED", None, "done"),
        ("7|CANCELLED by 0", None, "failed"),
        ("7|PREEMPTED", None, "again"),
        ("7|RUNNING", STARTED + 1, "done"),
        (None, STARTED + 1, "done"),
        (None, STARTED - 1, "failed"),
        (None, None, "failed"),
    ],
)
def test_a_forgotten_job_is_judged_by_the_accounts_or_else_by_a_new_output(
    executor, submitted, answer, accounts, written, outcome
):
    if accounts:
        answer("sacct", accounts)
    if written:
        Path("result").touch()
        os.utime("result", (written, written))
    assert poll(executor, submitted) == {outcome: 1}


def test_a_slow_file_system_gets_time_to_show_the_output(executor, submitted, answer):
    executor.workflow.execution_settings.latency_wait = 3600
    assert poll(executor, submitted) == "waiting"


@pytest.mark.parametrize("state", ["PENDING", "COMPLETING", "SUSPENDED", "REQUEUED"])
def test_a_job_that_slurm_still_holds_is_waited_for(executor, submitted, answer, state):
    answer("squeue", f"7|{state}")
    assert poll(executor, submitted) == "waiting"


def test_endless_preemption_becomes_a_failure(executor, submitted, answer):
    answer("squeue", "7|PREEMPTED")
    for _ in range(MOST_PREEMPTIONS + 1):
        poll(executor, submitted)
    assert outcomes(executor) == {"again": MOST_PREEMPTIONS, "failed": 1}


@pytest.mark.parametrize(
    ("reason", "outcome", "advice", "stops"),
    [
        ("Unable to contact slurm controller (connect failure)", "again", None, False),
        ("Memory specification can not be satisfied", "failed", "train:mem_mb", False),
        ("Requested time limit is invalid", "failed", "`max_minutes`", False),
        ("QOSMaxSubmitJobPerUserLimit\nJob violates accounting/QOS", "failed", "`max_jobs`", True),
    ],
)
def test_a_failed_submission_is_repeated_only_if_that_can_help(
    executor, submitted, here, reason, outcome, advice, stops
):
    message = f"SLURM sbatch failed. The error message was 'sbatch: error: {reason}'.\n"
    executor._report_job_error_threadsafe(submitted, message)
    assert outcomes(executor) == {outcome: 1}
    assert executor.workflow.scheduler.exit_gracefully.called == stops
    if advice:
        assert advice in Path("log").read_text()
        assert submitted.job.attempt == 3


def test_a_refused_retry_keeps_the_log_of_the_failure_before_it(executor, submitted, here):
    Path("log").write_text("the first cause")
    submitted.job.attempt = 2
    executor._report_job_error_threadsafe(submitted, "The error message was 'Memory'.\n")
    assert outcomes(executor) == {"failed": 1}
    assert Path("log").read_text() == "the first cause"


def test_a_stuck_command_counts_as_no_answer(answer, monkeypatch):
    Path("squeue").write_text("#!/bin/sh\nexec /bin/sleep 60")
    monkeypatch.setattr(slurm, "COMMAND_SECONDS", 0.1)
    with pytest.raises(slurm.SlurmError, match=slurm.NO_ANSWER):
        slurm.queued_states("study")


def job_of(number, seconds=10, attempt=1, **resources):
    resources = {"estimated_seconds": seconds, "runtime": 11, "mem_mb": 100 + number, **resources}
    job = MagicMock(output=[f"result{number}"], resources=resources, jobid=number, attempt=attempt)
    job.name, job.rule.name, job.restart_times = "train", "train", 2
    job.is_group.return_value = False
    return job


def submissions(executor):
    return [call.args[1] for call in executor._job_submission_executor.submit.call_args_list]


def members(executor):
    groups = (each.jobs if isinstance(each, Group) else [each] for each in submissions(executor))
    return [[job.jobid for job in jobs] for jobs in groups]


def end(executor, answer, state):
    """End the first submission."""
    answer("squeue", f"7|{state}")
    aux = {"slurm_logfile": Path("7.log")}
    return poll(executor, SubmittedJobInfo(submissions(executor)[0], "7", aux))


def test_only_short_first_attempts_that_ask_for_the_same_are_grouped(executor, answer):
    odd = [job_of(1, seconds=61), job_of(2, attempt=2), job_of(3, gpu=1), job_of(4, _cores=4)]
    executor.run_jobs([job_of(0), *odd, job_of(5, seconds=50)])
    assert members(executor) == [[0, 5], [1], [2], [3], [4]]
    asked = submissions(executor)[0].resources
    assert (asked.mem_mb, asked.runtime) == (105, 11 + 3)


@pytest.mark.parametrize(
    ("seconds", "site", "sizes"),
    [(1, {}, [20, 2]), (60, {}, [5, 5, 5, 5, 2]), (1, {"group_size": 1}, [1] * 22)],
)
def test_a_group_is_bounded_in_jobs_and_time(executor, answer, seconds, site, sizes):
    executor._site = SiteSettings(**site)
    executor.run_jobs([job_of(number, seconds) for number in range(22)])
    assert [*map(len, members(executor))] == sizes


def test_max_jobs_counts_slurms_jobs(executor, answer):
    executor._site = SiteSettings(max_jobs=1, group_size=2)
    executor.run_jobs([*map(job_of, range(5))])
    assert members(executor) == [[0, 1]]
    assert end(executor, answer, "COMPLETED")["done"] == 2
    assert members(executor) == [[0, 1], [2, 3]]


def test_a_study_that_is_asked_to_end_submits_no_more(executor, answer):
    executor._site = SiteSettings(max_jobs=1, group_size=2)
    executor.run_jobs([*map(job_of, range(5))])
    executor.workflow.scheduler._user_kill = "graceful"
    assert end(executor, answer, "COMPLETED") == {"done": 2, "failed": 3, "again": 1}


@pytest.mark.parametrize(
    ("state", "failed", "alone"),
    [("FAILED", 2, []), *((state, 0, [[0], [2]]) for state in ("TIMEOUT", "PREEMPTED"))],
)
def test_a_member_keeps_its_result_whatever_befalls_the_group(
    executor, answer, state, failed, alone
):
    executor.run_jobs([*map(job_of, range(3))])
    Path("result1").touch()
    outcome = end(executor, answer, state)
    assert (outcome["done"], outcome.get("failed", 0)) == (1, failed)
    assert sorted(members(executor)[1:]) == alone


def test_the_members_of_a_refused_group_are_submitted_alone(executor, answer):
    executor.run_jobs([*map(job_of, range(2))])
    refused = SubmittedJobInfo(submissions(executor)[0])
    executor._report_job_error_threadsafe(refused, "The error message was 'time limit'.\n")
    assert members(executor) == [[0, 1], [0], [1]]
