"""Train and score one model on one partition."""

from pathlib import Path

from fedtab.files import require_unchanged
from fedtab.jobs.resources import claim_gpu
from fedtab.jobs.script import job
from fedtab.runs.training import train
from fedtab.tuning.result import apply_result

with job() as this:
    claim_gpu(this.context["gpus"])
    shards, device = Path(this.context["shards"]), this.context["device"]
    own_file = this.context["algorithm_file"] and Path(this.context["algorithm_file"])
    if own_file:
        require_unchanged(own_file, this.context["algorithm_checksum"])
    spec, details = this.spec, None
    if search := this.context.get("search"):
        spec, details = apply_result(spec, Path(search), own_file)
    stamp = this.stamp.summary()
    train(
        spec,
        shards,
        this.output.parent,
        stamp,
        this.threads,
        device,
        own_file,
        details,
        this.federation,
    )
