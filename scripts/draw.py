"""Make one thing from run records: metrics.csv, a table, a figure or the report."""

from pathlib import Path

from fedtab.jobs.script import job
from fedtab.report.products import make

with job() as this:
    make(this.spec, Path(this.context["root"]), this.output)
