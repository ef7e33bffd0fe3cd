"""Make a release's folder here. It needs study.yaml, and that release's study files in studies/.

With that release installed: cd tests/released/VERSION && PYTHONPATH=ITS_CHECKOUT python ../make.py
"""

import json
import shutil
import subprocess
from pathlib import Path

from fedtab.stamp import fingerprint
from fedtab.study.plan import Plan
from fedtab.study.study import read_study
from tests.studies import visits


def spec_fingerprints(study_file):
    """One for each data set, for each partition's shards and for each model's runs."""
    plan, specs = Plan(read_study(study_file)), {}
    for key in sorted(plan.study.runs, key=str):
        steps = {
            f"data set {key.dataset}": plan.data(key.dataset),
            f"partition {key.partition}": plan.shards(key),
            f"model {key.model}": plan.run(key),
        }
        for name, step in steps.items():
            specs.setdefault(name, []).append(f"{step.output} {step.stamp.spec}")
    return {name: fingerprint(*texts) for name, texts in sorted(specs.items())}


if __name__ == "__main__":
    visits(120).to_csv("visits.csv", index=False)
    plan = Plan(read_study(Path("study.yaml")))
    targets = [step.output for step in (*plan.runs, *plan.explanations.values())]
    targets.append(f"{plan.root}/metrics.csv")  # its job gives the models their thresholds
    subprocess.run(["fedtab", "run", "study.yaml", *targets], check=True)
    environments = Path("environments")
    if environments.is_symlink():
        environments.unlink()
    shutil.rmtree(environments, ignore_errors=True)
    for leftover in (".snakemake", f"{plan.root}/logs"):
        shutil.rmtree(leftover)
    specs = {path.name: spec_fingerprints(path) for path in sorted(Path("studies").iterdir())}
    Path("specs.json").write_text(json.dumps(specs, indent=1) + "\n")
