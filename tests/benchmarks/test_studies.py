import sys

import pytest

from benchmarks.clock import MissingError
from benchmarks.parts.studies import cpu_seconds

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts orphans")

ORPHAN = """
import os, time
if not os.fork():
    while time.process_time() < 0.3:
        pass
"""


def test_a_process_that_outlives_its_parent_is_counted(here):
    assert cpu_seconds(["-c", ORPHAN], here, here) >= 0.28  # the system counts in ticks


def test_a_command_that_fails_gives_no_time(here):
    with pytest.raises(MissingError, match="a reason"):
        cpu_seconds(["-c", "exit('a reason')"], here, here)
