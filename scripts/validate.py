"""Give runs of an earlier release the validation scores that a threshold is chosen from."""

from pathlib import Path

from fedtab.jobs.script import job
from fedtab.predict.validation import add_histograms

with job() as this:
    add_histograms(Path(this.context["root"]), this.spec["runs"], this.output)
