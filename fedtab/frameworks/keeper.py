"""A process that runs a command, and ends all that the command started.

Its arguments are the command. It stops that when its own standard input closes, which happens
however a job ends. The command writes to standard error. Standard output gets one line: its status,
and the peak memory in KiB of its largest process.
"""

import ctypes
import os
import resource
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36  # Linux then makes us the parent of orphans, such as daemons


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    command = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stderr)

    def stop_with_the_job() -> None:
        sys.stdin.read()
        command.kill()

    threading.Thread(target=stop_with_the_job).start()
    status = command.wait()
    while left := psutil.Process().children():
        for process in left:
            process.kill()
            os.waitpid(process.pid, 0)
    with suppress(BrokenPipeError):
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        os.write(1, f"{status} {peak}\n".encode())


if __name__ == "__main__":
    main()
