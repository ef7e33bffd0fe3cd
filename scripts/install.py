"""Make the environment of one framework."""

from contextlib import suppress

from fedtab.frameworks.installing import install
from fedtab.jobs.locks import hold
from fedtab.jobs.script import job

with job() as this:
    with suppress(OSError):  # studies in several folders may share the environments
        hold(this.output.with_suffix(".lock"), wait=True)
    install(this.spec["framework"])
