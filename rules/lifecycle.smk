# The start and end of a study: recovery from a crash, and what the user is told.

import atexit
import time

from fedtab.cli import messages, outcome
from fedtab.jobs.digest import save_notes
from fedtab.jobs.locks import STATE
from fedtab.jobs.script import DISK_FULL, is_disk_full
from fedtab.jobs.snakemake import clear_stale_lock

MARKER = STATE / "settings-or-code-changed"


def say(lines):
    print(*lines, sep="\n", file=sys.stderr)


def start():
    """Return the time by the file system's clock, which a cluster's may differ from."""
    try:
        STATE.mkdir(parents=True, exist_ok=True)
        clear_stale_lock()
        MARKER.write_text(str(time.time_ns()))  # a new date alone would trigger nothing
        say(messages.opening(PLAN))
    except (FedtabError, OSError) as error:
        sys.exit(f"Error: {DISK_FULL if is_disk_full(error) else error}")
    if messages.has_no_space():
        sys.exit(f"Error: {DISK_FULL}")
    return MARKER.stat().st_mtime


def before_jobs():
    SNAKEMAKE.drop_default_rate_limit()
    if SNAKEMAKE.is_on_cluster:
        try:
            SNAKEMAKE.watch_slurm(SITE, STARTED)
        except FedtabError as error:
            sys.exit(f"Error: {error}")
    elif not SNAKEMAKE.is_touching and (warnings := share_this_machine()):
        say(warnings)


def finish_well():
    if SNAKEMAKE.is_touching:
        outcome.accept_touched(PLAN, STARTED)
    say(outcome.after_success(PLAN.anew()))


def finish_badly():
    if SNAKEMAKE.has_lost_the_cluster:  # so a job without a result need not have failed
        say([outcome.STOPPED_EARLY])
    else:
        say(outcome.after_failure(PLAN.anew(), STARTED))


if SNAKEMAKE.is_main_process:
    STARTED = start()
    atexit.register(save_notes)
