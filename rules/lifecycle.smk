# The start and end of a study: recovery from a crash, and what the user is told.

import shutil
import socket
import time

from fedtab.cli import messages, outcome
from fedtab.job import DISK_FULL, is_disk_full
from fedtab.locks import STATE, hold

MARKER = STATE / "settings-or-code-changed"


def say(lines):
    print(*lines, sep="\n", file=sys.stderr)


def clear_stale_lock():
    """Remove the lock of a Snakemake that was killed on this host.

    Each living one holds a share in a lock that the system releases at its death.
    """
    alive, last_host = STATE / "alive", STATE / "host"
    try:
        only_one = hold(alive)
    except OSError:  # a file system without locks: --unlock remains
        return
    if only_one is not None:
        if last_host.exists() and last_host.read_text() in (socket.gethostname(), ""):
            shutil.rmtree(".snakemake/locks", ignore_errors=True)
        if not any(Path(".snakemake/locks").glob("*")):
            last_host.write_text(socket.gethostname())
        os.close(only_one)
    hold(alive, shared=True, wait=True)


def start():
    """Return the time by the file system's clock, which a cluster's may differ from."""
    try:
        STATE.mkdir(parents=True, exist_ok=True)
        clear_stale_lock()
        MARKER.write_text(str(time.time_ns()))  # Snakemake forgives a file with unchanged content
        say(messages.opening(PLAN))
    except OSError as error:
        sys.exit(f"Error: {DISK_FULL if is_disk_full(error) else error}")
    if messages.has_no_space():
        sys.exit(f"Error: {DISK_FULL}")
    return MARKER.stat().st_mtime


def stop_polling():
    """Drop Snakemake's default limit of 100 starts a second, unless the user has set another.

    With any limit, Snakemake 9.27 gains a timer for each finished job that wakes the scheduler
    every second for good. After a few hundred jobs that takes a whole core.
    """
    limiter = workflow.scheduler.job_rate_limiter
    if limiter is not None and (limiter.max_jobs, limiter.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


def finish_well():
    if workflow.touch:
        outcome.accept_touched(PLAN, STARTED)
    say(outcome.after_success(PLAN.anew()))


def finish_badly():
    say(outcome.after_failure(PLAN.anew(), STARTED))


if workflow.is_main_process:
    STARTED = start()
