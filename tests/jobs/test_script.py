import subprocess
import sys

import pytest

# The lock is taken, and the job that has it leaves a result while this one waits.
WAITING_JOB = """
import sys
from pathlib import Path
from fedtab.jobs import script, stamps

def hold(path, wait=False):
    if wait:
        Path("result").write_text("the survivor's")
        stamps.write_stamp(Path("result"), stamps.Stamp(survivors_spec, ""))
    return 0 if wait else None

survivors_spec, script.hold = sys.argv.pop(), hold
with script.job() as this:
    this.output.write_text("its own")
"""


@pytest.mark.parametrize(("spec", "kept"), [("{}", "the survivor's"), ("[]", "its own")])
def test_a_job_keeps_the_result_of_one_that_outlived_a_killed_study(here, spec, kept):
    arguments = ["--spec", "{}", "--output", "result", "--log", "log", spec]
    subprocess.run([sys.executable, "-c", WAITING_JOB, *arguments], check=True)
    assert (here / "result").read_text() == kept
