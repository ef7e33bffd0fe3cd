"""One search: all trials of one model on one partition's training and validation rows."""

import json
import logging
import math
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fedtab.data.partition import PartitionSpec, partition
from fedtab.data.shards import MANIFEST, Shards
from fedtab.errors import ImpossibleError
from fedtab.federation.learner import Federation
from fedtab.files import sha256
from fedtab.registry import role_of
from fedtab.runs import machine
from fedtab.runs.checkpoint import checkpoint_prefix, remove_checkpoints
from fedtab.runs.launch import launcher_for
from fedtab.runs.server.fitting import Fitter
from fedtab.settings.nets import NetSettings
from fedtab.stamp import fingerprint
from fedtab.tuning.proposals import propose
from fedtab.tuning.pruning import Pruner, TrialPruned
from fedtab.tuning.result import CLIENTS, PARTITION, SearchSpec, write_result
from fedtab.tuning.trials import Trial, read_trials, write_trials

log = logging.getLogger(__name__)

ENCRYPTION = ("encryption", "key_bits")  # slow a training down, but give the same model
OWN_SHARDS = "shards"


def tune(
    spec: SearchSpec,
    shards_folder: Path,
    data: Path,
    folder: Path,
    code: str,
    threads: int = 1,
    device: str | None = None,
    algorithm_file: Path | None = None,
    federation: Path | None = None,
) -> None:
    """Search as `spec` says. The result is written last."""
    run, space = spec["run"], spec["space"]
    shards = Shards.open(shards_folder)
    # Without the budget, so that a larger one goes on from the trials of a smaller one.
    asked = json.dumps({**spec, "trials": None}, sort_keys=True)
    key = fingerprint(asked, code, json.dumps(machine.versions()), sha256(shards_folder / MANIFEST))
    if "skipped" in shards.manifest and (run["partition"], run["clients"]) == (PARTITION, CLIENTS):
        shards = _for_fewer_clients(shards, data, folder / OWN_SHARDS, run["seed"])
        run = {**run, "clients": len(shards.manifest.get("clients", ()))}
    left_out = () if algorithm_file or federation else ENCRYPTION
    fixed = {name: value for name, value in spec["settings"].items() if name not in left_out}
    fixed |= {"device": device} if device else {}
    launcher = launcher_for(shards, spec.get("transport", "simulation"), threads, federation)

    def attempt(values: dict[str, Any], number: int, to_beat: float) -> Trial:
        checkpoint = checkpoint_prefix(folder, f"{key}-trial{number}")
        asked = spec["type"], fixed | values, run["seed"], checkpoint, algorithm_file

        def run_trial() -> Trial:
            with launcher.training(*asked) as sides:
                return _run_trial(*sides, values, to_beat)

        try:
            return launcher.persist(run_trial)
        except ImpossibleError as reason:
            return Trial(values, "skipped", reason=str(reason))

    can_compare = any(client["valid"] for client in shards.manifest.get("clients", ()))
    budget = spec["trials"] if can_compare else 0
    with launcher:
        trials = _run_trials(space, budget, run["seed"], attempt, folder, key)
    remove_checkpoints(folder)
    shutil.rmtree(folder / OWN_SHARDS, ignore_errors=True)
    _conclude(folder, {**spec, "run": run}, trials, "skipped" in shards.manifest)


def _for_fewer_clients(shards: Shards, data: Path, folder: Path, seed: int) -> Shards:
    """A table may have too few rows for the usual number of clients. The split is the same."""
    clients = max(shards.manifest["train_rows"] // 2, 1)
    spec: PartitionSpec = {"kind": PARTITION, "value": None, "clients": clients, "seed": seed}
    partition(spec, data, folder, {})
    return Shards.open(folder)


def _run_trials(
    space: dict[str, Any],
    budget: int,
    seed: int,
    attempt: Callable[[dict[str, Any], int, float], Trial],
    folder: Path,
    key: str,
) -> list[Trial]:
    trials = read_trials(folder, key)[:budget]
    if trials:
        log.info("resumed after trial %d", len(trials))
    write_trials(folder, key, sorted(space), trials)
    while len(trials) < budget and (values := propose(space, trials, seed)):
        number = len(trials) + 1
        log.info("trial %d: %s", number, values)
        trial = attempt(values, number, min((t.objective for t in trials), default=math.inf))
        log.info("trial %d: %s, validation loss %s", number, trial.status, trial.valid_loss)
        trials.append(trial)
        write_trials(folder, key, sorted(space), trials)
        remove_checkpoints(folder)
    return trials


def _run_trial(
    fitter: Fitter, federation: Federation, values: dict[str, Any], to_beat: float
) -> Trial:
    settings, schedule = fitter.settings, fitter.settings.schedule()
    # A forest counts with its last round, and trees that train alone finish before they report.
    reports_early = isinstance(settings, NetSettings) or not role_of(settings.algorithm).is_alone
    if reports_early and not schedule.keep_last:
        fitter = replace(fitter, watch=Pruner(schedule, to_beat))
    try:
        progress = fitter.fit(federation).progress
        trial = Trial(values, "diverged" if progress.diverged else "ok")
    except TrialPruned as error:
        progress, trial = error.progress, Trial(values, "pruned")
    if progress.best_round:
        kept = progress.history[progress.best_round - 1]
        trial = replace(trial, valid_loss=kept.valid_loss, valid_score=kept.valid_score)
    return replace(
        trial,
        rounds=len(progress.history),
        best_round=progress.best_round,
        seconds=round(progress.seconds, 4),
    )


def _conclude(folder: Path, spec: SearchSpec, trials: list[Trial], is_skipped: bool) -> None:
    run = spec["run"]
    name = f"{run['model']} on {run['dataset']}"
    ran = [trial for trial in trials if trial.status != "skipped"]
    if not any(trial.valid_loss is not None or trial.status == "diverged" for trial in ran):
        reason = "no client has validation rows"
        if trials:
            reason = trials[0].reason or "no trial had a validation loss"
        first = {k: v[0] if isinstance(v, list) else v["low"] for k, v in spec["space"].items()}
        warning = f"{name} is untuned, with the first or lowest value of each setting: {reason}."
        write_result(folder, first, None, "" if is_skipped else warning)  # then so are its runs
        return
    best = min(ran, key=lambda trial: trial.objective)  # the earliest of equals
    tuning = {
        "budget": spec["trials"],
        "trials": len(trials),
        "pruned": sum(trial.status == "pruned" for trial in trials),
        "diverged": sum(trial.status == "diverged" for trial in trials),
        "partition": run["partition"],
        "clients": run["clients"],
        "chosen": best.values,
        "valid_loss": best.valid_loss,
        "seconds": round(sum(trial.seconds for trial in trials), 4),
    }
    warning = f"Every trial of {name} diverged, so its runs use the settings of the first."
    log.info("chosen: %s", best.values)
    write_result(folder, best.values, tuning, warning if best.status == "diverged" else "")
