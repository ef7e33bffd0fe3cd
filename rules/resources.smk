# What each job runs on: its Python, GPU, memory and time.

import math

from fedtab.jobs.locks import STATE
from fedtab.jobs.machine import memory_mb, usable_gpus
from fedtab.jobs.resources import SHORT_SECONDS, slurm_request, visible_gpus
from fedtab.layout import IS_INSTALLED, PACKAGE
from fedtab.stamp import fingerprint
from fedtab.study import estimates
from fedtab.study.explanations import explaining


def python_command():
    """A Python that imports this very package, and under conda nothing else from beside it."""
    if IS_INSTALLED and not SNAKEMAKE.uses_conda:
        return [sys.executable]
    folder = PACKAGE.parent
    if IS_INSTALLED:
        folder = (STATE / "python" / fingerprint(str(PACKAGE))).absolute()
        if not (folder / "fedtab").exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "fedtab").symlink_to(PACKAGE)
    python = "python" if SNAKEMAKE.uses_conda else sys.executable
    return ["env", f"PYTHONPATH={folder}", python]


PYTHON = python_command()
LOCAL_GPUS = []  # found when jobs are about to start, as asking torch takes seconds
SNAKEMAKE.limit_resource("cluster_share", SITE.max_jobs * SITE.group_size)


def share_this_machine():
    """Limit jobs to the memory and the GPUs that are here. Return warnings."""
    SNAKEMAKE.share_memory(memory_mb())
    gpus, warnings = visible_gpus() if SNAKEMAKE.some_job_asks_for("gpu") else [], []
    if not SNAKEMAKE.uses_conda:  # there, jobs have another torch than the one that we can ask
        gpus, warnings = usable_gpus(gpus, PYTHON)
    if gpus:
        LOCAL_GPUS.extend(gpus)
        # One job to a GPU, unless --resources gpu=N asks for another number.
        SNAKEMAKE.limit_resource("local_gpus", len(gpus))
    return warnings


def wants_gpu(wildcards):
    model = STUDY.models.get(wildcards.get("model"))
    return model is not None and model.device in ("auto", "cuda")


def gpu(wildcards):
    if SNAKEMAKE.is_on_cluster:
        return slurm_request(SITE, wants_gpu(wildcards))["gpu"]
    return int(wants_gpu(wildcards))


def local_gpus(wildcards):
    is_limited_by_user = SNAKEMAKE.has_resource_limit("gpu")
    return 0 if SNAKEMAKE.is_on_cluster or is_limited_by_user else gpu(wildcards)


def placed(steps, wildcards, resources):
    device = STUDY.models[wildcards.model].device
    has_gpu = bool(resources.get("gpu") or resources.get("gres"))
    return steps.script_with(
        wildcards,
        device="cpu" if device == "auto" and not has_gpu else device,
        gpus=LOCAL_GPUS if has_gpu and not SNAKEMAKE.is_on_cluster else [],
    )


def tune_script(wildcards, resources):
    return placed(TUNE, wildcards, resources)


def train_script(wildcards, resources):
    return placed(TRAIN, wildcards, resources)


def model_of(wildcards):
    return STUDY.models[wildcards.model].on(wildcards.dataset)


def train_threads(wildcards):
    return estimates.threads(model_of(wildcards))


def train_environment(wildcards):
    return f"../envs/{STUDY.models[wildcards.model].family}.yaml"


def family_environment(wildcards):
    return f"../envs/{wildcards.family}.yaml"


def size(wildcards, sampled=True):
    manifest = Path(PLAN.data(wildcards.dataset).output)
    return estimates.size_of(STUDY.datasets[wildcards.dataset], manifest, sampled=sampled)


def needs(estimate):
    """The resources of a rule that may go to a cluster. `estimate` takes its wildcards."""

    def from_site(name):
        def request(wildcards):
            asked = slurm_request(SITE, wants_gpu(wildcards))
            return asked[name] if SNAKEMAKE.is_on_cluster else None

        return request

    def cluster_share(wildcards):
        """Of one SLURM job, which has `group_size` shares."""
        is_short = estimate(wildcards).seconds <= SHORT_SECONDS
        return SNAKEMAKE.is_on_cluster * (1 if is_short else SITE.group_size)

    return {
        "mem_mb": lambda w, attempt: estimate(w).mb_to_ask(attempt, SNAKEMAKE.is_on_cluster),
        "least_mb": lambda w: round(estimate(w).mb),
        "runtime": lambda w, attempt: min(estimate(w).minutes_to_ask(attempt), SITE.max_minutes),
        "estimated_seconds": lambda w: math.ceil(estimate(w).seconds),
        "cluster_share": cluster_share,
        **{n: from_site(n) for n in ("slurm_account", "slurm_partition", "gpu_model", "gres")},
    }


def needs_with_clients(estimate, clients):
    """The same for a job that starts clients. `clients` gives their number."""
    if STUDY.settings.transport == "simulation":
        return needs(estimate)
    return needs(lambda w: estimates.with_processes(estimate(w), clients(w)))


def clients_of(wildcards):
    return run_key(wildcards).clients


# A table's size is only guessed before it is read, and a guess is no reason to refuse a job.
PREPROCESS_NEEDS = needs(lambda w: estimates.preprocessing(size(w, sampled=False))) | {
    "least_mb": 0
}
PARTITION_NEEDS = needs(lambda w: estimates.partitioning(size(w)))
TUNE_NEEDS = needs_with_clients(
    lambda w: estimates.searching(size(w), model_of(w), run_key(w)), clients_of
)
TRAIN_NEEDS = needs_with_clients(
    lambda w: estimates.training(size(w), model_of(w), run_key(w)), clients_of
)
VALIDATE_NEEDS = needs(lambda w: explaining(size(w), VALIDATE.find(w)))
EXPLAIN_NEEDS = needs_with_clients(
    lambda w: explaining(size(w), EXPLAIN.find(w)), lambda w: EXPLAIN.find(w).context["clients"]
)
