"""Search for one model's settings on one partition's training and validation rows."""

from pathlib import Path

from fedtab.files import require_unchanged
from fedtab.jobs.resources import claim_gpu
from fedtab.jobs.script import job
from fedtab.tuning.search import tune

with job() as this:
    claim_gpu(this.context["gpus"])
    shards, data = Path(this.context["shards"]), Path(this.context["data"])
    own_file = this.context["algorithm_file"] and Path(this.context["algorithm_file"])
    if own_file:
        require_unchanged(own_file, this.context["algorithm_checksum"])
    folder, device = this.output.parent, this.context["device"]
    tune(
        this.spec,
        shards,
        data,
        folder,
        this.stamp.code,
        this.threads,
        device,
        own_file,
        this.federation,
    )
