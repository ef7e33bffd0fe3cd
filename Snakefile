# fedtab: federated trees and neural networks on tabular data. See docs/guide/running.md.

import sys
from pathlib import Path

# In a checkout, the package beside this file is the one to use, whatever else is installed.
if Path(workflow.basedir, "fedtab").is_dir():
    sys.path.insert(0, str(workflow.basedir))

from fedtab.jobs.script import collect_garbage_rarely
from fedtab.jobs.snakemake import Snakemake

collect_garbage_rarely()
SNAKEMAKE = Snakemake(workflow)

# A study of the user's starts from the built-in defaults, not from the demonstration.
if not SNAKEMAKE.was_given_config_files:

    configfile: Path(workflow.basedir) / "config" / "config.yaml"


include: "rules/common.smk"
include: "rules/resources.smk"
include: "rules/lifecycle.smk"
include: "rules/data.smk"
include: "rules/install.smk"
include: "rules/tune.smk"
include: "rules/train.smk"
include: "rules/validate.smk"
include: "rules/explain.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        everything,
    message:
        "all"


onstart:
    before_jobs()


onsuccess:
    finish_well()


onerror:
    finish_badly()
