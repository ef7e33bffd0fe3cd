"""Fetch one file of a data set."""

from fedtab.ingest.download import download
from fedtab.jobs.script import job

with job() as this:
    download(this.context["urls"], this.spec["sha256"], this.output)
