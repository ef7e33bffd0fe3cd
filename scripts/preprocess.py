"""Turn a data set's files into one typed table."""

from pathlib import Path

from fedtab.ingest.preprocess import preprocess
from fedtab.jobs.script import job

with job() as this:
    paths = [Path(path) for path in this.context["paths"]]
    preprocess(this.spec, paths, this.output.parent, this.stamp.summary())
