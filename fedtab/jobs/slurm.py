"""Asking SLURM about jobs, and putting its refusals into the terms of the site file."""

import re
import shlex
import subprocess
import time
from collections.abc import Callable, Collection, Sequence

from fedtab.errors import FedtabError

COMMAND_SECONDS = 120  # SLURM's commands give up sooner, unless they are stuck
# A job in any other state is still in SLURM's hands, even if it is suspended or requeued.
ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}
NO_ANSWER = re.compile(
    "unable to contact|timed out|zero bytes|connection re(fused|set)|standby mode|temporarily",
    re.IGNORECASE,
)
TOO_MANY_JOBS = "MaxSubmit"
# The first pattern that SLURM's reason matches gives the advice.
ADVICE = {
    "sbatch: (command )?not found": "Run this on the cluster, or leave out --profile slurm.",
    TOO_MANY_JOBS: "Lower `max_jobs` in site.yaml.",
    "time limit|MaxWall": "Lower `max_minutes` in site.yaml.",
    "memory|MaxMem": "Choose another `{partition}` in site.yaml, or ask for less with "
    "--set-resources {rule}:mem_mb=N.",
    "account": "Check `account` and `{partition}` in site.yaml.",
    "partition": "Check `{partition}` in site.yaml.",
}
GPU_ADVICE = (
    "If the cluster has no GPUs, set `gpus: false` in site.yaml. Otherwise check `gpu_partition`, "
    "`gpu_model` and `gpu_syntax` there."
)
CPU_ADVICE = "Check `account` and `cpu_partition` in site.yaml."


class SlurmError(Exception):
    """One of SLURM's commands failed. The message is what it said."""


class Patience:
    """Waits for a scheduler that does not answer, and says so, but not for ever."""

    def __init__(self, minutes: float, say: Callable[[str], None]) -> None:
        self._minutes = minutes
        self._say = say
        self._silent_since: float | None = None

    def note_silence(self, reason: str) -> None:
        """Raise a FedtabError once the silence has lasted too long."""
        if self._silent_since is None:
            self._silent_since = time.monotonic()
            self._say(
                f"SLURM does not answer ({reason}). Waiting for up to {self._minutes:g} minutes."
            )
        elif time.monotonic() - self._silent_since > 60 * self._minutes:
            raise FedtabError(
                f"SLURM has not answered for {self._minutes:g} minutes ({reason}). To wait "
                "longer, raise `max_silent_minutes` in site.yaml."
            )

    def note_answer(self) -> None:
        if self._silent_since is not None:
            self._silent_since = None
            self._say("SLURM answers again.")


def queued_states(name: str, clusters: Collection[str] = ()) -> dict[str, str]:
    """By id, the states of the jobs of this name. An ended job is listed for MinJobAge seconds."""
    command = ["squeue", "--all", "--array", "--states=all", "--format=%i|%T"]
    if clusters:
        command.append(f"--clusters={','.join(clusters)}")
    return _states(command, name)


def accounted_ends(name: str, ids: Collection[str]) -> dict[str, str]:
    """How these jobs ended, as far as the cluster keeps accounts."""
    command = ["sacct", "--allocations", "--parsable2", "--format=JobID,State"]
    try:
        states = _states([*command, f"--jobs={','.join(ids)}"], name) if ids else {}
    except SlurmError:
        return {}
    # The accounts may lag behind, or have missed a job's end for good.
    return {job: state for job, state in states.items() if state in ENDED}


def try_out(sbatch: str) -> None:
    """Raise a SlurmError if SLURM would refuse this shell command, which lacks only its script."""
    try:
        _output(["sh", "-c", f"{sbatch} --test-only --wrap=true"])
    except SlurmError as error:
        if NO_ANSWER.search(str(error)):
            raise
        # That test also fails if the nodes are merely down for now. A real job would wait for them.
        answer = _output(["sh", "-c", f"{sbatch} --begin=now+600 --wrap=true"])
        job, _, cluster = answer.strip().rpartition("\n")[2].partition(";")
        cancel([job], [cluster] if cluster else [])


def cancel(ids: Collection[str], clusters: Collection[str] = ()) -> bool:
    """Return whether SLURM took the order."""
    try:
        _output(["scancel", *([f"--clusters={','.join(clusters)}"] if clusters else []), *ids])
    except SlurmError:
        return False
    return True


def explain_refusal(said: str, rule: str, has_gpu: bool) -> str:
    """SLURM's reason, and the setting to change."""
    found = (advice for sign, advice in ADVICE.items() if re.search(sign, said, re.IGNORECASE))
    advice = next(found, GPU_ADVICE if has_gpu else CPU_ADVICE)
    advice = advice.format(rule=rule, partition="gpu_partition" if has_gpu else "cpu_partition")
    return f"SLURM refuses a {rule} job{' with a GPU' * has_gpu}: {one_line(said)}. {advice}"


def one_line(said: str) -> str:
    lines = (re.sub(r"^\w+: error: ", "", line).strip(" .") for line in said.splitlines())
    return "; ".join(dict.fromkeys(filter(None, lines)))


def _states(command: Sequence[str], name: str) -> dict[str, str]:
    listing = _output([*command, "--noheader", f"--name={name}"])
    return dict(re.findall(r"^\s*([\d_]+)\|([A-Z_]+)", listing, re.MULTILINE))  # "CANCELLED by 0"


def _output(command: Sequence[str]) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=COMMAND_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"no reply, and timed out after {COMMAND_SECONDS} seconds") from None
    except OSError as error:
        raise SlurmError(str(error)) from None
    if done.returncode:
        raise SlurmError(one_line(done.stderr) or f"{shlex.join(command)} failed")
    return done.stdout
