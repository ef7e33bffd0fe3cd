"""Snakemake's SLURM executor, changed so that it groups short jobs and never waits without end.

Release 2.8 of the plugin loses track of all jobs when a status query fails. It waits for ever for a
job that was preempted, or that `squeue` has forgotten, and has every job refused in turn if a
setting is wrong. This module relies on the plugin's private parts: check it on each upgrade.
"""

import os
import re
import shlex
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snakemake.exceptions import WorkflowError
from snakemake_executor_plugin_slurm import Executor
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import set_gres_string

from fedtab.errors import FedtabError
from fedtab.jobs import slurm
from fedtab.jobs.slurm_groups import Group, is_short, kind_of, next_group
from fedtab.jobs.snakemake import refuse

if TYPE_CHECKING:
    from fedtab.settings.study import SiteSettings

MOST_PREEMPTIONS = 20  # of one job; any further one counts as a failure
LONGEST_PAUSE = 180  # seconds between polls, which is below SLURM's default MinJobAge
LOST = "unknown, as it left the queue unseen and wrote no result"


class PatientExecutor(Executor):
    has_given_up = False
    next_seconds_between_status_checks: float
    _waiting: list[Any]

    @classmethod
    def take_over(cls, executor: Any, site: "SiteSettings", started: float) -> "PatientExecutor":
        """Snakemake builds its executor before a workflow has a say, so its class is replaced."""
        executor._started, executor._site = started, site
        executor._waiting, executor._in_slurm = [], set()  # the second has jobs and groups
        executor._alone = set()  # jobs whose group has come to grief
        executor._queue_lock = threading.RLock()
        executor._ending = threading.Event()
        executor._preemptions = Counter()
        executor._unlisted_since = {}
        executor._polling = slurm.Patience(site.max_silent_minutes, executor.logger.warning)
        executor._submitting = slurm.Patience(site.max_silent_minutes, executor.logger.warning)
        executor._fallback_partition = ""  # sbatch knows the default; the plugin would ask sinfo
        executor.__class__ = cls
        executor.next_seconds_between_status_checks = executor._shortest_pause
        return executor

    def check_requests(self, jobs: Iterable[Any]) -> None:
        """Raise a FedtabError if SLURM refuses even the smallest job of a kind."""
        kinds: dict[str, Any] = {}
        for job in sorted(jobs, key=_size):
            kinds.setdefault(kind_of(job), job)
        for job in kinds.values():
            while reason := self._objection_to(job):
                if not slurm.NO_ANSWER.search(reason):
                    raise FedtabError(_explain(reason, job))
                self._submitting.note_silence(reason)
                time.sleep(self._shortest_pause)
            self._submitting.note_answer()

    def _objection_to(self, job: Any) -> str | None:
        details = {
            "run_uuid": "fedtab-check",
            "slurm_logfile": os.devnull,
            "comment_str": "check",
            "account": next(self.get_account_arg(job)),
            "partition": self.get_partition_arg(job),
            "workdir": self.workflow.workdir_init,
        }
        command = get_submit_command(job, details, self.workflow.executor_settings)
        try:
            slurm.try_out(command + set_gres_string(job))
        except slurm.SlurmError as error:
            return str(error)
        return None

    def get_account_arg(self, job: Any) -> Iterator[str]:
        """Leave the account to sbatch. The plugin's check fails wherever no accounts are kept."""
        accounts = str(job.resources.get("slurm_account") or "").replace(",", " ").split()
        yield f" -A {shlex.quote(accounts[0])}" if accounts else ""

    def run_jobs(self, jobs: list[Any]) -> None:
        with self._queue_lock:
            super().run_jobs(jobs)
            self._submit_waiting()

    def _submit_job(self, job: Any) -> None:
        self.run_job_pre(job)
        self._waiting.append(job)

    def _submit_waiting(self) -> None:
        """Fill the places that `max_jobs` leaves, each with a job or with a group of short ones."""
        site, scheduler = self._site, self.workflow.scheduler
        with self._queue_lock:
            while self._waiting and scheduler._user_kill:  # it waits only for the submitted jobs
                job = self._waiting.pop()
                job.attempt = job.restart_times + 1
                scheduler.error_callback(job)
            while self._waiting and len(self._in_slurm) < site.max_jobs:
                jobs = self._waiting[:1]
                if jobs[0] not in self._alone:
                    others = [job for job in self._waiting if job not in self._alone]
                    jobs = next_group(others, site.group_size, site.max_minutes)
                self._waiting = [job for job in self._waiting if job not in jobs]
                self._submit(Group(jobs, site.max_minutes) if len(jobs) > 1 else jobs[0])

    def _disband(self, jobs: Sequence[Any]) -> None:
        with self._queue_lock:
            self._alone.update(jobs)
            self._waiting[:0] = jobs

    def format_job_exec(self, job: Any) -> str:
        command = super().format_job_exec(job)
        if self._site.group_size == 1 or not is_short(job, self._site.max_minutes):
            return command
        # One Snakemake runs a group, or a lone short job. The plugin would start another for each.
        in_turn = f"--executor local --cores {job.threads} --keep-going"
        return command.replace(self.additional_general_args(), in_turn)

    def run_job(self, job: Any) -> None:
        if not self._ending.is_set():
            super().run_job(job)

    def _report_job_submission_threadsafe(self, job_info: Any) -> None:
        self._submitting.note_answer()
        super()._report_job_submission_threadsafe(job_info)

    def _report_job_error_threadsafe(self, job_info: Any, msg: str) -> None:
        """The plugin calls this when a submission has failed."""
        quoted = re.search(r"The error message was '(.*?)'\.\n", msg, re.DOTALL)
        if quoted and slurm.NO_ANSWER.search(quoted[1]):
            if self._waits_on(self._submitting, slurm.one_line(quoted[1])):
                self._ending.wait(self._shortest_pause)
                self._submit(job_info.job)
            return
        self._in_slurm.discard(job_info.job)
        if isinstance(job_info.job, Group):  # SLURM may take them one by one
            self._disband(job_info.job.jobs)
        elif quoted is None:
            super()._report_job_error_threadsafe(job_info, msg)
        else:
            if slurm.TOO_MANY_JOBS in quoted[1]:  # all other jobs would be refused too
                self.workflow.scheduler.exit_gracefully()
            refuse(self, job_info.job, _explain(quoted[1], job_info.job))
        self._submit_waiting()

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        """Report the jobs that have ended, and yield the others."""
        states = self._states_of(active_jobs) if active_jobs else None
        ended = 0
        for submitted in active_jobs:
            state = (states or {}).get(submitted.external_jobid)
            if state in (*slurm.ENDED, LOST):
                with self._queue_lock:  # so that no other job takes a preempted one's place
                    self._in_slurm.discard(submitted.job)
                    self._conclude(submitted, state)
                ended += 1
            else:
                yield submitted
        self._submit_waiting()
        slower = min(1.5 * self.next_seconds_between_status_checks, LONGEST_PAUSE)
        is_idle = states is not None and not ended
        self.next_seconds_between_status_checks = slower if is_idle else self._shortest_pause

    def _states_of(self, jobs: list[Any]) -> dict[str, str | None] | None:
        """By id. Return None if SLURM does not answer."""
        try:
            states = slurm.queued_states(self.run_uuid, set(self._submitted_job_clusters))
        except slurm.SlurmError as error:
            self._waits_on(self._polling, str(error))
            return None
        self._polling.note_answer()
        by_id = {submitted.external_jobid: submitted.job for submitted in jobs}
        states |= slurm.accounted_ends(self.run_uuid, by_id.keys() - states.keys())
        return {id_: states.get(id_) or self._state_by_files(id_, by_id[id_]) for id_ in by_id}

    def _state_by_files(self, id_: str, job: Any) -> str | None:
        if self._has_written(job):
            return "COMPLETED"
        # A shared file system may be slow to show the file.
        now = time.monotonic()
        waited = now - self._unlisted_since.setdefault(id_, now)
        return LOST if waited >= self.workflow.execution_settings.latency_wait else None

    def _has_written(self, job: Any) -> bool:
        """A job writes its output last. An older one may lie there if the job never started."""
        with suppress(FileNotFoundError):
            return all(Path(output).stat().st_mtime >= self._started for output in job.output)
        return False

    def _conclude_group(self, submitted: Any, state: str) -> None:
        for job in submitted.job.jobs:
            own = replace(submitted, job=job)
            if state != "COMPLETED" and self._has_written(job):
                self.report_job_success(own)  # the group's log is kept for the others
            elif state in ("COMPLETED", "FAILED", "CANCELLED"):
                self._conclude(own, state)
            else:  # it may not be the one that ran out of time or memory, so it uses up no retry
                self.logger.warning(
                    f"SLURM job {submitted.external_jobid} has ended, and its state is {state}. "
                    f"Job {job.jobid} is submitted again, alone."
                )
                self._disband([job])

    def _conclude(self, submitted: Any, state: str) -> None:
        job, log = submitted.job, submitted.aux["slurm_logfile"]
        name = f"SLURM job {submitted.external_jobid}"
        if isinstance(job, Group):
            self._conclude_group(submitted, state)
        elif state == "COMPLETED":
            self.report_job_success(submitted)
            if not self.workflow.executor_settings.keep_successful_logs:
                with suppress(OSError):
                    log.unlink()
        elif state == "PREEMPTED" and self._preemptions[job] < MOST_PREEMPTIONS:
            # Not the job's fault, so it uses up no retry and asks for no more memory or time.
            self._preemptions[job] += 1
            self.logger.warning(f"{name} was preempted, and is submitted again.")
            self._submit(job)
        else:
            message = f"{name} failed. Its state is {state}. "
            self.report_job_error(submitted, msg=message, aux_logs=[str(log)])

    def _submit(self, job: Any) -> None:
        self._in_slurm.add(job)
        with suppress(RuntimeError):  # the study is being stopped
            self._job_submission_executor.submit(self.run_job, job)

    def _waits_on(self, patience: slurm.Patience, reason: str) -> bool:
        """Note that SLURM is silent. If that has lasted too long, stop the study."""
        try:
            patience.note_silence(reason)
        except FedtabError as error:
            if not self.has_given_up:
                self.has_given_up = True
                self.workflow.scheduler.executor_error_callback(WorkflowError(str(error)))
            self._ending.set()
        return not self._ending.is_set()

    @property
    def _shortest_pause(self) -> float:
        return self.workflow.executor_settings.init_seconds_before_status_checks

    async def sleep(self) -> None:
        """Wake early when the study ends. Nothing else runs in this thread, so it may block."""
        self._ending.wait(self.next_seconds_between_status_checks)
        while self._ending.is_set() and self.wait:
            time.sleep(0.1)

    def cancel(self) -> None:
        """Stop submitting and polling first, as the plugin would miss the jobs in their hands."""
        self.shutdown()
        self._cancel_active_jobs()

    def shutdown(self) -> None:
        self._ending.set()
        super().shutdown()
        if self.has_given_up:
            self._cancel_active_jobs()

    def _cancel_active_jobs(self) -> None:
        ids = [submitted.external_jobid for submitted in self.active_jobs]
        self.active_jobs.clear()
        if ids and not slurm.cancel(ids, self._submitted_job_clusters):
            self.logger.warning(
                f"{len(ids)} jobs may still be queued or running. Before you resume the study, "
                f"end them with: scancel --name {self.run_uuid}"
            )


def _size(job: Any) -> list[int]:
    sizes = (job.resources.get(name) for name in ("mem_mb", "runtime"))
    return [size if isinstance(size, int) else 0 for size in sizes]


def _explain(reason: str, job: Any) -> str:
    has_gpu = bool(job.resources.get("gpu") or job.resources.get("gres"))
    return slurm.explain_refusal(reason, job.name, has_gpu)
