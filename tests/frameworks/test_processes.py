"""Running and measuring another program, with small Python programs in a framework's place."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from fedtab.frameworks.app.project import HOST
from fedtab.frameworks.processes import FailedError, Meter, run
from fedtab.frameworks.relay import counting

# A daemon in a session of its own, whose parent ends at once.
DAEMON = """
import os, pathlib, time
if not os.fork():
    os.setsid()
    if not os.fork():
        pathlib.Path("new").write_text(str(os.getpid()))
        os.rename("new", "pid")
        time.sleep(600)
    os._exit(0)
while not os.path.exists("pid"):
    time.sleep(0.01)
"""
WORKERS = """
import os, time
from fedtab.frameworks.app.project import end_round
end_round(0)
for _ in range(3):
    if not os.fork():
        while time.process_time() < 0.2:
            pass
        held = b"x" * 60 * 2**20
        time.sleep(2.5)
        os._exit(0)
for _ in range(3):
    os.wait()
end_round(1)
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_daemon_ends_with_the_program(here):
    run([sys.executable, "-c", DAEMON], here, {})
    assert not psutil.pid_exists(int(Path("pid").read_text()))


def test_a_daemon_ends_with_a_killed_job(here):
    Path("program.py").write_text(f"{DAEMON}time.sleep(600)")
    code = (
        "import sys, pathlib; from fedtab.frameworks.processes import run; "
        "run([sys.executable, 'program.py'], pathlib.Path(), {})"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as job:
        wait_until(Path("pid").exists)
        daemon = int(Path("pid").read_text())
        assert psutil.pid_exists(daemon)
        job.kill()
    wait_until(lambda: not psutil.pid_exists(daemon))


def test_time_and_memory_are_summed_over_the_processes(here):
    run([sys.executable, "-c", WORKERS], here, {}, meter := Meter())
    assert meter.laps[1].seconds - meter.laps[0].seconds > 0.5
    assert meter.peak_mb > 180


def test_a_failure_has_the_programs_last_words(here):
    with pytest.raises(FailedError, match=r"^status 1: ValueError: no rows$"):
        run([sys.executable, "-c", "print('start'); raise ValueError('no rows')"], here, {})


def test_the_relay_counts_each_way():
    counts = [0, 0]
    with (
        socket.create_server((HOST, 0)) as server,
        counting(server.getsockname()[1], counts) as port,
        socket.create_connection((HOST, port)) as client,
    ):
        client.sendall(b"abc")
        with server.accept()[0] as far:
            assert far.recv(3, socket.MSG_WAITALL) == b"abc"
            far.sendall(b"12345")
            assert client.recv(5, socket.MSG_WAITALL) == b"12345"
    assert counts == [3, 5]
