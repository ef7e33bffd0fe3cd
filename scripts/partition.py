"""Split a table and divide it among clients."""

from importlib import import_module
from pathlib import Path

from fedtab.data.partition import partition
from fedtab.jobs.script import job
from fedtab.registry import SITE_TABLES

with job() as this:
    asked = this.spec, Path(this.context["data"]), this.output.parent, this.stamp.summary()
    if this.federation:
        import_module(SITE_TABLES).partition(*asked, this.federation)
    else:
        partition(*asked)
