# The study and its plan, and how a rule finds its step in that plan.

import os
import re
import shlex

from fedtab.cli.idle import targets
from fedtab.errors import FedtabError
from fedtab.jobs.digest import entry_modules
from fedtab.jobs.script import spec_argument
from fedtab.jobs.snakemake import KEEP_OUTDATED
from fedtab.jobs.warm.dispatcher import Dispatcher
from fedtab.layout import WORKFLOW
from fedtab.runs.grid import RunKey
from fedtab.study import searches
from fedtab.study.plan import Plan
from fedtab.study.reading import read_site, read_yaml
from fedtab.study.step import canonical
from fedtab.study.study import load_study

try:
    study_files = SNAKEMAKE.config_files
    for study_file in study_files:
        read_yaml(study_file)  # refuses a repeated key, which Snakemake lets pass
    STUDY = load_study(config, study_files)
    SITE = read_site()
    federations = {dataset.federation for dataset in STUDY.datasets.values()} - {None}
    if federations and SNAKEMAKE.is_on_cluster:
        raise FedtabError("Jobs with real sites must run on the hub's machine, not on a cluster.")
    if federations and SNAKEMAKE.is_main_process:
        from fedtab.sites.coordinator import look_at_files

        for federation in federations:
            look_at_files(federation)
        STUDY = load_study(config, study_files)  # with the sites' files as they are now
except FedtabError as error:
    sys.exit(f"Error: {error}")

PLAN = Plan(STUDY, keep_outdated=bool(os.environ.get(KEEP_OUTDATED)))
RESULTS = PLAN.root
WARM = Dispatcher()
WARM.start()
# Forcing one of these rules to run does not retrain anything.
CHEAP_RULES = ("validate", "explain", "aggregate", "table", "figure", "report")

# Only `spec` and `code` decide whether a job runs again; see `Steps.script` for the rest.
# The spec itself reaches the job in a file.
COMMAND = "{params.script} --code={params.code} --log {log:q} --threads {threads}"


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"


wildcard_constraints:
    dataset=one_of(STUDY.datasets),
    partition=one_of([*STUDY.partitions, searches.PARTITION]),
    clients="[1-9][0-9]*|sites",
    model=one_of(STUDY.models),
    seed="0|[1-9][0-9]*",


def run_key(wildcards):
    clients = wildcards.clients if wildcards.clients == "sites" else int(wildcards.clients)
    model, seed = wildcards.get("model", ""), int(wildcards.seed)
    return RunKey(wildcards.dataset, wildcards.partition, clients, model, seed)


class Steps:
    """Input and parameter functions for one rule. `find` maps its wildcards to its step."""

    def __init__(self, script_name, find):
        self.script_name = script_name
        self.find = find

    def inputs(self, wildcards):
        step = self.find(wildcards)
        # Snakemake would rerun a finished step whenever its source is newer or is made again, even
        # if the stamp shows no change. So it gets no inputs. Tables and figures are cheap, and do
        # follow the dates.
        if step.is_done and self.script_name != "draw" and SNAKEMAKE.may_hide_inputs(CHEAP_RULES):
            return []
        paths = [path for source in step.sources for path in source.outputs]
        # The marker is newer than any result, so it forces a stale result's job to run, even if
        # Snakemake has no record of the earlier params.
        marker = str(MARKER) if step.is_stale else ancient(str(MARKER))
        return [*paths, *map(ancient, step.downloads), marker]

    def spec(self, wildcards):
        return self.find(wildcards).stamp.spec

    def code(self, wildcards):
        return self.find(wildcards).stamp.code

    def script(self, wildcards, input):
        """The command's start. Snakemake tracks no parameter whose function takes `input` or
        `resources`, so that another installation, folder or device retrains nothing."""
        return self.script_with(wildcards)

    def script_with(self, wildcards, **placement):
        step = self.find(wildcards)
        script = WORKFLOW / "scripts" / f"{self.script_name}.py"
        context = canonical({**step.context, "given": step.stamp.given, **placement})
        spec = spec_argument(step.stamp.spec, context)
        warm = WARM.arguments(entry_modules(step.code))
        return shlex.join([*PYTHON, *warm, str(script), "--output", step.output, spec])


def product(pattern):
    return Steps("draw", lambda w: PLAN.products[f"{RESULTS}/{pattern.format(**w)}"])


DOWNLOAD = Steps("download", lambda w: PLAN.downloads[f"downloads/{w.file}"])
INSTALL = Steps("install", lambda w: PLAN.environments[f"environments/{w.environment}.json"])
PREPROCESS = Steps("preprocess", lambda w: PLAN.data(w.dataset))
PARTITION = Steps("partition", lambda w: PLAN.shards(run_key(w)))
TUNE = Steps("tune", lambda w: PLAN.search(run_key(w)))
TRAIN = Steps("train", lambda w: PLAN.run(run_key(w)))
VALIDATE = Steps(
    "validate", lambda w: PLAN.validations[f"{RESULTS}/validations/{w.dataset}/{w.family}.json"]
)
EXPLAIN = Steps(
    "explain", lambda w: PLAN.explanations[f"{RESULTS}/explanations/{w.dataset}/{w.family}.json"]
)
AGGREGATE = product("metrics.csv")
TABLE = product("tables/{table}.md")
FIGURE = product("figures/{figure}.png")
REPORT = product("report.html")


def product_names(folder):
    if not SNAKEMAKE.is_main_process:
        return ".+"  # a job on a cluster draws nothing, and need not plan the whole study
    outputs = map(Path, PLAN.products)
    return one_of(path.stem for path in outputs if path.parent == Path(RESULTS, folder))


def everything(wildcards):
    return [path for step in targets(PLAN) for path in step.outputs]
