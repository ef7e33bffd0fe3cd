"""`fedtab refit`: a run's settings, trained again on the training, validation and test rows.

No row is left to stop on or to score. So the run's best round becomes the number of rounds, and
what was chosen on validation rows carries over: the threshold, recalibration and a blend's weights.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from fedtab.data.shards import MANIFEST, Shards
from fedtab.errors import FedtabError, ImpossibleError
from fedtab.federation.learner import Federation, Model, PersonalModels, joined_details
from fedtab.predict.scorer import Scorer
from fedtab.registry import role_of
from fedtab.runs import machine
from fedtab.runs.blend.model import BlendModel
from fedtab.runs.coefficients import write_coefficients
from fedtab.runs.decision import copy_decision, read_decision
from fedtab.runs.folder import checksums
from fedtab.runs.grid import RunKey
from fedtab.runs.launch import Launcher, launcher_for
from fedtab.runs.model import name_at_sites, read_at_sites, read_model, write_model
from fedtab.runs.record import RECORD, Record, read_record, write_history, write_record
from fedtab.runs.server.fitting import Fit, Fitter
from fedtab.runs.server.scoring import Predictor
from fedtab.settings.models import model_settings
from fedtab.settings.nets import names_a_file


def refit(run: Path, output: Path, federation: Path, algorithm: Path | None = None) -> list[str]:
    """Return what to tell the user. algorithm: the file of the run's, if it is the user's own."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise FedtabError(f"--output {output} exists. Name a new or empty folder.")
    record, run = _refittable(run), run.resolve()
    warnings = [] if read_at_sites(run) else Scorer(run).warnings
    shards = _shards_of(run, record)
    with (
        _atomic_folder(output) as folder,
        launcher_for(shards, "simulation", federation=federation) as launcher,
    ):
        launcher.uses_all_rows = True
        record = _Refitter(launcher, folder, algorithm).store(run, record)
    if record.data.dropped_rows:
        warnings.append(f"The partition gave {record.data.dropped_rows:,} rows to no client.")
    if epsilon := record.settings.get("epsilon"):
        warnings.append(f"This spent an epsilon of {epsilon:g}, on top of what the study spent.")
    done = (
        f"Trained on {record.data.train_rows:,} rows, and wrote {output}. No row is left to test "
        "it on, so quote the scores of the study."
    )
    return [*(f"Warning: {warning}" for warning in warnings), done]


@dataclass(frozen=True)
class _Refitter:
    launcher: Launcher
    folder: Path
    algorithm: Path | None

    def store(self, run: Path, record: Record) -> Record:
        shards, folder = self.launcher.shards, self.folder
        model: Model | PersonalModels
        if record.model_type == "blend":
            model, fits = self._blend(run)
            if self.launcher.transport == "sites":
                self.launcher.persist(partial(self._hand_out_blend, run, record, model))
        else:
            record, fit, model = self._fit(run, record)
            fits = [fit]
            write_history(folder, fit.progress.history)
            if fit.coefficients:
                write_coefficients(folder, fit.coefficients)
        if at_sites := read_at_sites(run):
            at_sites["run"] = _name_at_sites(run)
        sites = [client.get("sites", []) for client in shards.manifest["clients"]]
        kind, data = record.model_type, record.data
        write_model(folder, model, kind, record.settings, shards.schema, sites, at_sites)
        copy_decision(run, folder)
        ends = [fit.progress.history[-1] for fit in fits]
        rows = data.train_rows + data.valid_rows + data.test_rows - data.dropped_rows
        refitted = Record(
            **_key(record)._asdict(),
            status="ok",
            data=replace(data, train_rows=rows, valid_rows=0, test_rows=0, client_counts=[]),
            model_type=kind,
            settings=record.settings,
            scope=record.scope,
            costs={
                "rounds": sum(end.round for end in ends),
                "train_seconds": round(sum(end.seconds for end in ends), 4),
                "bytes_up": sum(end.bytes_up for end in ends),
                "bytes_down": sum(end.bytes_down for end in ends),
            },
            details=joined_details(*(fit.details for fit in fits), {"refit_of": record.stamp}),
            versions=machine.versions(),
            files=checksums(folder),
        )
        write_record(folder, refitted)
        return refitted

    def _blend(self, run: Path) -> tuple[BlendModel, list[Fit]]:
        blend, members, fits = read_model(run)[0], [], []
        assert isinstance(blend, BlendModel)
        for member in blend.members:
            own = run.parents[1] / member.name / run.name
            if (record := _refittable(own)).settings != member.settings:
                raise FedtabError(f"{own} has changed since the blend was made. Run the study.")
            record, fit, model = self._fit(own, record)
            assert not isinstance(model, PersonalModels)
            members.append(member._replace(settings=record.settings, arrays=model.arrays()))
            fits.append(fit)
        return replace(blend, members=members), fits

    def _fit(self, run: Path, record: Record) -> tuple[Record, Fit, Model | PersonalModels]:
        name = record.settings["algorithm"]
        own_file = self.algorithm if names_a_file(name) else None
        if names_a_file(name) and own_file is None:
            raise FedtabError(f"{run} uses the algorithm {name}. Name its file with --algorithm.")
        if not model_settings(record.model_type, record.settings, own_file).schedule().keep_last:
            rounds = int(record.costs["best_round"])
            record = replace(record, settings=record.settings | {"rounds": rounds})
        # A regression's penalty may have been raised on validation rows.
        record = replace(record, settings=record.settings | record.details.get("penalty", {}))
        try:
            fit = self.launcher.persist(partial(self._train, run, record, own_file))
        except ImpossibleError as reason:
            raise FedtabError(f"{run} cannot be trained on all rows: {reason}.") from reason
        if fit.progress.diverged or fit.model is None:
            last = len(fit.progress.history)
            raise FedtabError(f"On all rows, {run} diverged by round {last}. Use the run itself.")
        return record, fit, fit.model

    def _train(self, run: Path, record: Record, own_file: Path | None) -> Fit:
        with self._training(run, record, own_file) as (fitter, sides):
            if (fit := fitter.fit(sides)).model is not None:
                _hand_out(fit.model, run, sides)
            return fit

    def _hand_out_blend(self, run: Path, record: Record, blend: BlendModel) -> None:
        with self._training(run, record, None) as (_, sides):
            _hand_out(blend, run, sides)

    @contextmanager
    def _training(
        self, run: Path, record: Record, own_file: Path | None
    ) -> Iterator[tuple[Fitter, Federation]]:
        with TemporaryDirectory(dir=self.folder) as scratch:
            asked = record.model_type, record.settings, record.seed, Path(scratch, "refit")
            with self.launcher.training(*asked, own_file, _name_at_sites(run)) as both:
                yield both


def _hand_out(model: Model | PersonalModels, run: Path, sides: Federation) -> None:
    """Real sites keep a copy of what they serve. The threshold fits it only once recalibrated."""
    labelled = Predictor(sides, model).labelled
    if line := read_decision(run).recalibration:
        sides.clients.tell("recalibrate", line.intercept, line.slope, to=labelled)
    sides.clients.gather("predicts_jointly")  # carries what they were told


def _name_at_sites(run: Path) -> str:
    return f"{name_at_sites(run)}-refit"


def _key(record: Record) -> RunKey:
    return RunKey(*(getattr(record, name) for name in RunKey._fields))


def _refittable(run: Path) -> Record:
    if not (run / RECORD).is_file():
        raise FedtabError(f"There is no {run / RECORD}. Give the folder of a finished run.")
    record = read_record(run)
    if "refit_of" in record.details:
        raise FedtabError(f"{run} has been trained on all rows already.")
    if record.status != "ok":
        raise FedtabError(f"The run {run} did not end well: {record.reason}. Choose another.")
    if name := record.details.get("framework"):
        raise FedtabError(f"{run} was trained on {name}. Refit a model without a `framework`.")
    if role_of(record.settings["algorithm"]).is_alone and record.scope == "personal":
        raise FedtabError(
            f"In {run} each client trained alone and stopped at its own round. Refit a federated "
            "or pooled model."
        )
    return record


def _shards_of(run: Path, record: Record) -> Shards:
    key = _key(record)
    if not run.match(key.folder):
        raise FedtabError(
            f"{run} has been moved away from its study's rows. Give the folder in which it was "
            f"made: results/STUDY/{key.folder}."
        )
    folder = run.parents[key.folder.count("/")] / key.shards
    if not (folder / MANIFEST).is_file():
        raise FedtabError(
            f"The rows of {run} have been deleted. To make them again: fedtab run "
            f"results/{folder.parents[key.shards.count('/')].name}/{key.shards}/{MANIFEST}"
        )
    shards = Shards.open(folder)
    if shards.manifest["origin"]["checksum"] != record.data.checksum:
        raise FedtabError(f"The data have changed since {run} was trained. Run the study first.")
    return shards


@contextmanager
def _atomic_folder(folder: Path) -> Iterator[Path]:
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial.", dir=folder.parent) as scratch:
        (inner := Path(scratch, folder.name)).mkdir()
        yield inner
        inner.replace(folder)
