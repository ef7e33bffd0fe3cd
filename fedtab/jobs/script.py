"""What the scripts share: their arguments, their log, and errors as one clear line."""

import argparse
import atexit
import errno
import gc
import json
import logging
import os
import sys
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedtab.errors import FedtabError
from fedtab.jobs.locks import SPECS, STATE, hold
from fedtab.jobs.stamps import Stamp, read_stamp, write_stamp
from fedtab.stamp import fingerprint

ERROR_MARK = "error: "  # starts the last line of a failed job's log
INTERRUPTED = "Interrupted."
DISK_FULL = (
    "The disk is full, or your quota is used up. Free some space and run the same command again; "
    "finished results are kept."
)


@dataclass(frozen=True)
class Job:
    """What a script is asked to do.

    spec: the settings that shape the result. Their type is declared by the function that does the
        work, such as `PartitionSpec`.
    context: what does not shape the result, such as where the inputs lie and which device to use.
    """

    spec: Any
    context: dict[str, Any]
    output: Path
    threads: int
    stamp: Stamp

    @property
    def federation(self) -> Path | None:
        """The coordinator's folder, if the job's rows are at real sites."""
        return Path(name) if (name := self.context.get("federation")) else None


@contextmanager
def job() -> Iterator[Job]:
    collect_garbage_rarely()
    arguments = _parse_arguments()
    context = json.loads(arguments.context)
    stamp = Stamp(arguments.spec, arguments.code, context.get("given", ""))
    output = arguments.output
    terminal = os.dup(sys.stderr.fileno())
    try:
        # A job may outlive a killed Snakemake. The next attempt waits for it, so that they never
        # write the same files at once.
        with suppress(OSError):
            if hold(lock := STATE / "jobs" / fingerprint(str(output))) is None:
                hold(lock, wait=True)
                if read_stamp(output) == stamp:
                    sys.exit(0)  # that job has done the work
        _log_to(arguments.log, terminal)
        output.unlink(missing_ok=True)
        write_stamp(output, stamp)
        yield Job(json.loads(stamp.spec), context, output, arguments.threads, stamp)
    except KeyboardInterrupt:
        print(ERROR_MARK + INTERRUPTED, file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        with suppress(OSError):
            cause = " ".join(_explain(error).split())
            os.write(terminal, f"{output} failed: {cause}\n  log: {arguments.log}\n".encode())
            print(ERROR_MARK + cause, file=sys.stderr)
        sys.exit(1)


def collect_garbage_rarely() -> None:
    """A short process would spend a fifth of its time in the garbage collector, which scans its
    libraries' objects during imports and again at exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def spec_argument(spec: str, context: str) -> str:
    """The argument that hands a script both, in a file: either may outgrow a command line.

    The file is named by its content, so that planning an edited study changes no waiting job.
    """
    path = SPECS / fingerprint(spec, context)
    if not path.exists():
        SPECS.mkdir(parents=True, exist_ok=True)
        scratch = path.with_suffix(f".{uuid.uuid4().hex}")  # cluster nodes write here too
        scratch.write_text(f"--spec={spec}\n--context={context}\n", encoding="ascii")
        scratch.replace(path)
    return f"@{path}"


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(fromfile_prefix_chars="@")
    parser.add_argument("--spec", required=True)
    parser.add_argument("--code", default="")
    parser.add_argument("--context", default="{}")
    parser.add_argument("--output", required=True, type=Path)
    parser.add_argument("--log", required=True, type=Path)
    parser.add_argument("--threads", default=1, type=int)
    return parser.parse_args()


def _log_to(path: Path, terminal: int) -> None:
    """Redirect the descriptors, so that what compiled libraries print is kept too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("fedtab").setLevel(logging.INFO)
    urgent = logging.StreamHandler(os.fdopen(terminal, "w", closefd=False))
    urgent.addFilter(lambda record: getattr(record, "on_terminal", False))
    logging.getLogger("fedtab").addHandler(urgent)
    logging.raiseExceptions = False
    # As the logging manual advises for speed: a line takes a tenth of a small model's round.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False


def _explain(error: Exception) -> str:
    if is_disk_full(error):
        return DISK_FULL
    if isinstance(error, FedtabError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"The job ran out of memory. {error}"
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"
