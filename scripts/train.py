"""Train and score one model on one partition."""

from pathlib import Path

from fedtab.files import require_unchanged
from fedtab.gpus import claim_gpu
from fedtab.job import job
from fedtab.runs.training import train

with job() as this:
    claim_gpu(this.context["gpus"])
    shards, device = Path(this.context["shards"]), this.context["device"]
    own_file = this.context["algorithm_file"] and Path(this.context["algorithm_file"])
    if own_file:
        require_unchanged(own_file, this.context["algorithm_checksum"])
    train(
        this.spec, shards, this.output.parent, this.stamp.summary(), this.threads, device, own_file
    )
