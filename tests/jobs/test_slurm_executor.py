"""The cases that the test cluster cannot bring about, with scripts in place of SLURM's commands."""

import asyncio
import os
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from snakemake_executor_plugin_slurm import Executor

from fedtab.jobs import slurm
from fedtab.jobs.slurm_executor import MOST_PREEMPTIONS, PatientExecutor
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
