"""Turn a data set's files into one typed table."""

from importlib import import_module
from pathlib import Path

from fedtab.ingest.preprocess import preprocess
from fedtab.jobs.script import job
from fedtab.registry import SITE_TABLES
from fedtab.survey.checks import inflation_warnings

with job() as this:
    folder, stamp = this.output.parent, this.stamp.summary()
    if this.federation:
        import_module(SITE_TABLES).preprocess(this.spec, this.federation, folder, stamp)
    else:
        paths = [Path(path) for path in this.context["paths"]]
        preprocess(this.spec, paths, folder, stamp, inflation_warnings)
