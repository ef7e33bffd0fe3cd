"""All that fedtab assumes about Snakemake beyond the language of its rules.

That is its command line, its `workflow` object, its lock files and how it merges config files.
Check this module and `slurm_executor.py` when Snakemake is upgraded. Snakemake is imported inside
functions only, so that `fedtab --help` and `fedtab plan` start quickly.
"""

import os
import re
import shutil
import socket
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

from fedtab.jobs.locks import SPECS, STATE, hold
from fedtab.layout import PRESETS, WORKFLOW

if TYPE_CHECKING:
    from fedtab.settings.study import SiteSettings

KEEP_OUTDATED = "FEDTAB_KEEP_OUTDATED"  # tells the workflow that `fedtab run` started it
CONFIGFILE = ("--configfile", "--configfiles")
PROFILES = ("local", "slurm")
# These options explicitly ask for finished results to be accepted or replaced.
ACT_ON_OUTDATED = {"--touch", "-t", "--forceall", "-F"}
LOCKS = Path(".snakemake/locks")
INCOMPLETE = Path(".snakemake/incomplete")  # marks the outputs of jobs that were under way


class Snakemake:
    """The running Snakemake, as the rules see it. It wraps the Snakefile's `workflow` object."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def was_given_config_files(self) -> bool:
        return bool(self._workflow.overwrite_configfiles)

    @property
    def config_files(self) -> list[Path]:
        return [Path(path) for path in self._workflow.configfiles]

    @property
    def is_main_process(self) -> bool:
        """False in the further Snakemake processes that start a single job on a cluster node."""
        return bool(self._workflow.is_main_process)

    @property
    def is_on_cluster(self) -> bool:
        return bool(self._workflow.non_local_exec or self._workflow.remote_exec)

    @property
    def is_touching(self) -> bool:
        """Whether --touch was given."""
        return bool(self._workflow.touch)

    @property
    def uses_conda(self) -> bool:
        from snakemake.settings.types import DeploymentMethod

        return DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method

    def limit_resource(self, name: str, amount: int) -> None:
        self._workflow.register_resource(name, amount)
        if self._workflow.scheduler is not None:  # it would not count a limit that is new to it
            self._workflow.scheduler.global_resources[name] = amount

    def has_resource_limit(self, name: str) -> bool:
        return self._workflow.global_resources.get(name).value is not None

    def some_job_asks_for(self, resource: str) -> bool:
        return any(job.resources.get(resource) for job in self._workflow.dag.needrun_jobs())

    def share_memory(self, machine_mb: int) -> None:
        """Keep local jobs within the machine's memory, or within the total that the user has set.

        Snakemake cuts a larger request down to the total, so that the job runs alone. It is refused
        if even its `least_mb` cannot fit, unless the user has set a lower request for it.
        """
        if not self.has_resource_limit("mem_mb"):
            self.limit_resource("mem_mb", machine_mb)
        total = self._workflow.global_resources["mem_mb"].value
        most = max(total, machine_mb)
        executor = self._workflow.scheduler._executor
        run_job = executor.run_job

        def run_if_it_fits(job: Any) -> None:
            least = job.resources.get("least_mb", 0)
            if least <= most or job.resources.get("mem_mb", 0) < total:
                return run_job(job)
            reason = (
                f"It needs about {least} MB of memory, but only {most} MB are there. Use fewer "
                "rows, a smaller model or a larger machine. To try all the same, add "
                f"--resources mem_mb={least}."
            )
            return refuse(executor, job, reason)

        executor.run_job = run_if_it_fits

    def watch_slurm(self, site: "SiteSettings", started: float) -> None:
        """If jobs go to SLURM, see that it takes them, and follow them through its faults."""
        executor = self._workflow.scheduler._executor
        if type(executor).__module__ == "snakemake_executor_plugin_slurm":
            from fedtab.jobs.slurm_executor import PatientExecutor

            jobs = [job for job in self._workflow.dag.needrun_jobs() if not job.is_local]
            PatientExecutor.take_over(executor, site, started).check_requests(jobs)

    @property
    def has_lost_the_cluster(self) -> bool:
        """Whether the study stopped without knowing how its submitted jobs end."""
        return getattr(self._workflow.scheduler._executor, "has_given_up", False)

    def may_hide_inputs(self, harmless_rules: Collection[str]) -> bool:
        """Whether a finished job may declare no inputs, so that their dates cannot rerun it.

        It may not if jobs of other rules than `harmless_rules` are forced to run, or if Snakemake
        reruns a job whose list of inputs has changed.
        """
        from snakemake.settings.enums import RerunTrigger

        settings = self._workflow.dag_settings
        forced_rules = set(settings.forcerun) - set(harmless_rules)
        is_forced = settings.forceall or settings.forcetargets or forced_rules
        return not is_forced and RerunTrigger.INPUT not in settings.rerun_triggers

    def drop_default_rate_limit(self) -> None:
        """Drop Snakemake's default limit of 100 starts a second, unless the user has set another.

        With any limit, Snakemake 9.27 gains a timer for each finished job that wakes the scheduler
        every second from then on. After a few hundred jobs that takes a whole core.
        """
        limiter = self._workflow.scheduler.job_rate_limiter
        if limiter is not None and (limiter.max_jobs, limiter.timespan) == (100, 1):
            self._workflow.scheduler.job_rate_limiter = None


def refuse(executor: Any, job: Any, reason: str) -> None:
    """Fail a job without starting it, and leave its log as if it had given this reason itself."""
    from fedtab.jobs.script import ERROR_MARK

    # The log of an earlier attempt is kept, as it has the cause of that failure.
    for log in map(Path, job.log if job.attempt == 1 else ()):
        with suppress(OSError):
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text(f"{ERROR_MARK}{reason}\n")
    executor.logger.error(f"{', '.join(job.output)} was refused: {reason}")
    job.attempt = job.restart_times + 1  # a retry would ask for even more
    executor.workflow.scheduler.error_callback(job)


def clear_stale_lock() -> None:
    """Remove the lock of a Snakemake that was killed on this host, and the specs of earlier jobs.

    Each running Snakemake holds a shared lock of ours, which the system releases when the process
    ends. So if that lock can be taken exclusively, none is running.
    """
    alive, last_host = STATE / "alive", STATE / "host"
    try:
        only_one = hold(alive)
    except OSError:  # a file system without locks: the user can still run --unlock
        return
    if only_one is not None:
        if last_host.exists() and last_host.read_text() in (socket.gethostname(), ""):
            shutil.rmtree(LOCKS, ignore_errors=True)
            shutil.rmtree(SPECS, ignore_errors=True)
        if not any(LOCKS.glob("*")):
            last_host.write_text(socket.gethostname())
        os.close(only_one)
    hold(alive, shared=True, wait=True)


def merged_config(first: Any, second: Any) -> Any:
    """Merge as Snakemake merges config files: mappings key by key; other values are replaced."""
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second
    return {**first, **{key: merged_config(first.get(key), value) for key, value in second.items()}}


def launch(studies: Sequence[Path], arguments: list[str], replace_outdated: bool) -> NoReturn:
    """Run Snakemake in this process, so that signals and the exit status are its own."""
    from fedtab.jobs.script import collect_garbage_rarely

    # Our options come last, because some of Snakemake's swallow the words that follow them.
    command = [*_with_shipped_profile(arguments), "--snakefile", str(WORKFLOW / "Snakefile")]
    command += ["--configfile", *(str(study.absolute()) for study in studies)]
    if not _has_option(arguments, "--profile") and "SNAKEMAKE_PROFILE" not in os.environ:
        command += ["--profile", str(WORKFLOW / "profiles" / "local")]
    keep = not replace_outdated and not ACT_ON_OUTDATED & set(arguments)
    if keep and not _has_option(arguments, "--rerun-triggers"):
        # The params of a kept result do differ, so the stamps alone must say what has changed.
        command += ["--rerun-triggers", "mtime"]
    os.environ[KEEP_OUTDATED] = "1" if keep else ""
    sys.argv = ["snakemake", *command]
    collect_garbage_rarely()
    # The plugin imports pandas for a report that is rarely asked for, and Snakemake always imports
    # the plugin.
    with _deferred("pandas"):
        import_module("snakemake_executor_plugin_slurm")
    sys.exit(import_module("snakemake.cli").main())


@contextmanager
def _deferred(name: str) -> Iterator[None]:
    """What imports this module meanwhile gets a stand-in, which imports it on first use."""
    stand_in = ModuleType(name)

    def withdraw() -> None:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]

    def attribute(attribute_name: str) -> Any:
        withdraw()
        return getattr(import_module(name), attribute_name)

    vars(stand_in)["__getattr__"] = attribute
    sys.modules.setdefault(name, stand_in)
    try:
        yield
    finally:
        withdraw()


def goes_by_files_alone(arguments: Sequence[str]) -> bool:
    """Whether only stamps and dates decide what `fedtab run` does with these arguments here."""
    own_profile = Path("profiles/default")
    return (
        re.fullmatch(r"(all|(-c|--cores|-j|--jobs)[ =]?([1-9]\d*|all)| )*", " ".join(arguments))
        is not None
        and not any(name.startswith("SNAKEMAKE_") for name in os.environ)
        and (not own_profile.exists() or own_profile.samefile(WORKFLOW / own_profile))
        and not any(path.is_file() for notes in (LOCKS, INCOMPLETE) for path in notes.rglob("*"))
    )


def separate_studies(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Return the words that name studies, wherever they stand, and the words for Snakemake."""
    studies, others = [], []
    option = ""  # the last one seen, whose value a word may be
    for word in _without_equals(arguments):
        if word.startswith("-"):
            option = word
            if option not in CONFIGFILE:
                others.append(word)
        elif _is_study(word, option):
            studies.append(word)
        else:
            others.append(os.path.relpath(word) if _is_target(word) else word)
    return studies, others


def _is_study(word: str, option: str) -> bool:
    if not option or option in CONFIGFILE:
        return not _is_target(word) and word != "all"
    takes_a_file = option.endswith(("profile", "-config"))
    return (
        not takes_a_file
        and "=" not in word
        and (word in PRESETS or word.endswith((".yaml", ".yml")))
    )


def _is_target(word: str) -> bool:
    return bool(word) and os.path.relpath(word).startswith(("results/", "downloads/"))


def _without_equals(arguments: list[str]) -> Iterator[str]:
    for word in arguments:
        is_ours = word.partition("=")[0] in (*CONFIGFILE, "--profile")
        yield from word.split("=", 1) if is_ours else [word]


def _has_option(arguments: list[str], *options: str) -> bool:
    return any(word.partition("=")[0] in options for word in arguments)


def _with_shipped_profile(arguments: list[str]) -> list[str]:
    words = list(arguments)
    for place, word in enumerate(words[1:], 1):
        name = word.removeprefix("profiles/").rstrip("/")
        if words[place - 1] == "--profile" and name in PROFILES and not Path(word).is_dir():
            words[place] = str(WORKFLOW / "profiles" / name)
    return words
