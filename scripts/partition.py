"""Split a table and divide it among clients."""

from pathlib import Path

from fedtab.data.partition import partition
from fedtab.jobs.script import job

with job() as this:
    partition(this.spec, Path(this.context["data"]), this.output.parent, this.stamp.summary())
