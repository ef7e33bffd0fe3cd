"""Make the environment of one framework."""

from fedtab.frameworks.installing import install
from fedtab.jobs.script import job

with job() as this:
    install(this.spec["framework"])
