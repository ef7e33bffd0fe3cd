"""Fetch one file of a data set."""

import os
import sys

from fedtab.ingest.download import download
from fedtab.jobs.script import job

# The stream is copied first, because a job's own goes to its log.
with os.fdopen(os.dup(sys.stderr.fileno()), "w") as terminal, job() as this:
    download(this.context["urls"], this.spec["sha256"], this.output, terminal)
