"""Find which columns some finished runs rely on."""

from pathlib import Path

from fedtab.explain.explaining import explain
from fedtab.jobs.script import job

with job() as this:
    explain(Path(this.context["root"]), this.spec["runs"], this.output, this.federation)
