"""Short jobs that share one SLURM job, in which they take turns.

Snakemake's own groups do not suit: each member would start Snakemake again, and a member that fails
would delete the results of the others.
"""

import math
from collections.abc import Sequence
from typing import Any

from fedtab.jobs.resources import SHORT_SECONDS, TIME_MARGIN

GROUP_SECONDS = 300  # estimated, for all members together
SIZES = ("mem", "disk", "runtime", "least_mb", "tmpdir", "estimated_seconds", "cluster_share")


class _Resources(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Group:
    """To the SLURM plugin, this is its first job with more time, memory and targets."""

    def __init__(self, jobs: Sequence[Any], max_minutes: int) -> None:
        self.jobs, self.jobid = jobs, ", ".join(str(job.jobid) for job in jobs)
        self.output = [path for job in jobs for path in job.output]
        self.resources = _Resources(jobs[0].resources.items())
        for name in ("mem_mb", "mem_mb_per_cpu", "runtime"):
            if self.resources.get(name):
                self.resources[name] = max(job.resources.get(name) or 0 for job in jobs)
        self.resources["runtime"] += math.ceil(TIME_MARGIN * sum(map(_seconds, jobs)) / 60)
        self.resources["runtime"] = min(self.resources["runtime"], max_minutes)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.jobs[0], name)

    def get_target_spec(self) -> list[Any]:
        return [target for job in self.jobs for target in job.get_target_spec()]

    def get_wait_for_files(self) -> list[Any]:
        return list(dict.fromkeys(path for job in self.jobs for path in job.get_wait_for_files()))

    def register(self, external_jobid: str) -> None:
        for job in self.jobs:
            job.register(external_jobid=external_jobid)


def kind_of(job: Any) -> str:
    """What a job asks SLURM for, apart from its size."""
    return repr(sorted((k, v) for k, v in job.resources.items() if v and not k.startswith(SIZES)))


def is_short(job: Any, max_minutes: int) -> bool:
    """A retry is not, as it asks for more. Nor is a group of the user's own."""
    is_first_try = not job.is_group() and job.attempt == 1
    return is_first_try and 0 < _seconds(job) <= SHORT_SECONDS and _minutes(job) <= max_minutes


def next_group(waiting: Sequence[Any], most: int, max_minutes: int) -> list[Any]:
    """The first of these jobs, and those that can go with it."""
    first, *others = waiting
    group, seconds, kind = [first], _seconds(first), kind_of(first)
    budget = min(GROUP_SECONDS, 60 * max_minutes / TIME_MARGIN)
    for job in others if is_short(first, max_minutes) else ():
        fits = len(group) < most and seconds + _seconds(job) <= budget
        if fits and is_short(job, max_minutes) and (job.name, kind_of(job)) == (first.name, kind):
            group.append(job)
            seconds += _seconds(job)
    return group


def _seconds(job: Any) -> int:
    return job.resources.get("estimated_seconds") or 0


def _minutes(job: Any) -> float:
    return job.resources.get("runtime") or math.inf
