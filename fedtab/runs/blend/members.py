"""Fitting a blend from its members' finished runs, and charging it with their costs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fedtab.errors import ImpossibleError
from fedtab.federation.learner import Federation, PersonalModels
from fedtab.runs.blend.model import Member
from fedtab.runs.folder import ARRAYS
from fedtab.runs.model import read_model_to_send
from fedtab.runs.record import Record, read_record
from fedtab.runs.server.fitting import Fit, Fitter


def fit_blend(fitter: Fitter, federation: Federation, runs: Sequence[Path]) -> Fit:
    """Raise `ImpossibleError` if one of the members' runs has not ended well."""
    records = [read_record(run) for run in runs]
    members = list(map(_member, records, runs))
    fit = replace(fitter, arguments=(members,)).fit(federation)

    names = dict.fromkeys(name for record in records for name in record.costs)
    costs = {name: sum(record.costs.get(name, 0) for record in records) for name in names}
    costs["peak_mb"] = max(record.costs["peak_mb"] for record in records)
    seconds = costs.pop("train_seconds")
    del costs["best_round"]  # it refers to the blend's own history
    up, down = int(costs["bytes_up"]), int(costs["bytes_down"])
    history = [replace(fit.progress.history[-1], seconds=seconds, bytes_up=up, bytes_down=down)]
    progress, details = replace(fit.progress, history=history, seconds=seconds), fit.details.copy()
    if any(record.details.get("bytes_computed") for record in records):
        details["bytes_computed"] = True
    return replace(fit, progress=progress, details=details, messages=costs)


def _member(record: Record, run: Path) -> Member:
    if record.status != "ok":
        how = "was skipped: " if record.status == "skipped" else "has not ended well: "
        raise ImpossibleError(f"its member {record.model} {how}{record.reason}")
    record.checked_file(run, ARRAYS)
    model, settings = read_model_to_send(run)
    assert not isinstance(model, PersonalModels)  # planning refuses those
    return Member(record.model, record.model_type, settings, model.arrays())
