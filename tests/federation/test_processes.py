import sys
from contextlib import closing

import numpy as np
import pytest

from fedtab.errors import FedtabError
from fedtab.federation.processes import ChildProcess

CHILD = """
import os, sys, threading
from fedtab.federation.processes import serve

def answer(requests):
    for request, value in requests:
        print("chatter", flush=True)
        if request == "exit":
            os._exit(value)
        if request == "fail":
            threading.Thread(target=threading.Event().wait).start()
            raise ValueError(value)
        yield [sys.argv[1:], value]
        if request == "block":
            threading.Event().wait()

serve(answer)
"""


@pytest.fixture
def child(tmp_path, monkeypatch):
    """It is found on the job's module path, and not in the working folder."""
    (tmp_path / "modules").mkdir()
    (tmp_path / "modules/echoing.py").write_text(CHILD)
    (tmp_path / "echoing.py").write_text("raise SystemExit(5)")
    monkeypatch.syspath_prepend(tmp_path / "modules")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [folder for folder in sys.path if folder])
    with closing(ChildProcess("The echo", "echoing", "argument")) as process:
        yield process


def test_replies_come_in_order_whatever_the_child_prints(child):
    large = np.arange(2**17)  # more than a pipe holds
    for value in (large, -large, None):
        child.send(["echo", value])
    for value in (large, -large, None):
        np.testing.assert_equal(child.receive(), [["argument"], value])


def test_a_failure_brings_its_traceback_and_ends_the_child(child):
    child.send(["fail", "no such row"])
    with pytest.raises(RuntimeError, match=r"(?s)The echo failed:.*echoing.py.*no such row"):
        child.receive()
    assert child._process.returncode is not None


def test_a_child_that_has_ended_is_reported_at_the_next_reply(child):
    child.send(["exit", 3])
    child._process.wait()
    child.send(["echo", 1])
    with pytest.raises(FedtabError, match="The echo ended with status 3"):
        child.receive()


def test_closing_ends_a_busy_child(child):
    child.send(["block", 1])
    child.receive()
    child.close()
    assert child._process.returncode == 0
