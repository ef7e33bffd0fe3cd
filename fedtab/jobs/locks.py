"""Locks that the system releases when their process ends, however it ends."""

import fcntl
import os
from pathlib import Path

STATE = Path(".snakemake/fedtab")
SPECS = STATE / "specs"  # the files that hand jobs their settings


def hold(path: Path, *, wait: bool = False, shared: bool = False) -> int | None:
    """Lock `path` until the returned descriptor is closed. Return None if another process has it.

    Raises OSError on a file system without locks.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
    try:
        fcntl.flock(descriptor, mode)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor
