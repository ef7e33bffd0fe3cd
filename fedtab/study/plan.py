"""The jobs of a study, from downloads to the report, and the cost of those that are left."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path, PurePath

from fedtab.data.partition import PartitionSpec, find_shards_flaw
from fedtab.errors import FedtabError
from fedtab.frameworks import environments
from fedtab.ingest.spec import DownloadSpec, PreprocessSpec
from fedtab.jobs.digest import code_digest
from fedtab.jobs.resources import Estimate
from fedtab.registry import PARTITIONERS, READERS, REHEARSAL, SITE_LAUNCHER, SITE_TABLES
from fedtab.runs.folder import find_flaw
from fedtab.runs.grid import RunKey
from fedtab.runs.record import RECORD
from fedtab.study import estimates
from fedtab.study.estimates import START_SECONDS
from fedtab.study.explanations import explanation_steps
from fedtab.study.models import StudyModel
from fedtab.study.partitions import parse_partition
from fedtab.study.products import product_steps
from fedtab.study.searches import search_folder, searches_of, where_tuned
from fedtab.study.step import Step
from fedtab.study.study import Study
from fedtab.study.validations import validation_steps
from fedtab.tuning.result import CLIENTS, PARTITION, RESULT

DRAWING = Estimate(2, 300)
EXPLAINING_SECONDS = 1  # for each run


class Plan:
    """A study's steps. Each is built on first use, since a job on a cluster needs only its own."""

    def __init__(self, study: Study, keep_outdated: bool = False) -> None:
        self.study = study
        self.root = study.root
        self.keep_outdated = keep_outdated
        self._steps: dict[str, Step] = {}

    def anew(self) -> "Plan":
        """The same plan, without what this one has cached about the results on disk."""
        return Plan(self.study, self.keep_outdated)

    def __iter__(self) -> Iterator[Step]:
        yield from self.downloads.values()
        yield from self.environments.values()
        yield from {s.output: s for run in self.runs for s in reversed(run.lineage())}.values()
        yield from self.validations.values()
        yield from self.explanations.values()
        yield from self.products.values()

    @cached_property
    def downloads(self) -> dict[str, Step[DownloadSpec]]:
        # The spec is only the checksum, so a new URL or new code causes no new download.
        return {
            path: Step(
                output=path,
                log=f"{path}.log",
                settings=DownloadSpec(sha256=file.sha256),
                code="",
                context={"urls": file.urls},
            )
            for dataset in self.study.datasets.values()
            for path, file in dataset.downloads.items()
        }

    @cached_property
    def environments(self) -> dict[str, Step]:
        # The versions are in the path, so new code causes no new installation.
        return {
            str(listing): Step(
                output=str(listing),
                log=str(listing.with_suffix(".log")),
                settings={"framework": name},
                code="",
                find_flaw=partial(environments.find_flaw, name),
            )
            for model in self.study.models.values()
            if (name := model.framework) and (listing := environments.listing(name))
        }

    @cached_property
    def runs(self) -> list[Step]:
        return [self.run(key) for key in self.study.runs]

    @cached_property
    def searches(self) -> dict[RunKey, Step]:
        return {key: self.search(key) for key in searches_of(self.study.models, self.study.runs)}

    @cached_property
    def validations(self) -> dict[str, Step]:
        return {step.output: step for step in validation_steps(self.study, self.run)}

    @cached_property
    def explanations(self) -> dict[str, Step]:
        return {step.output: step for step in explanation_steps(self.study, self.run)}

    @cached_property
    def products(self) -> dict[str, Step]:
        """Metrics, tables, figures and the report, by output."""
        return {step.output: step for step in product_steps(self.study, self.root, self.run)}

    def data(self, name: str) -> Step[PreprocessSpec]:
        output = f"{self.root}/data/{name}/manifest.json"
        if output not in self._steps:
            dataset = self.study.datasets[name]
            reading = SITE_TABLES if dataset.federation else READERS[dataset.settings.reader]
            self._steps[output] = Step(
                output=output,
                log=f"{self.root}/logs/data/{name}.log",
                settings=dataset.spec(),
                code=code_digest("preprocess", reading, *[REHEARSAL] * dataset.has_separate_sites),
                context={
                    "paths": dataset.own_files or list(dataset.downloads),
                    "federation": dataset.federation,
                },
                downloads=tuple(dataset.downloads),
                given=dataset.asked(),
                keep_outdated=self.keep_outdated,
            )
        return self._steps[output]

    def shards(self, key: RunKey) -> Step[PartitionSpec]:
        output = f"{self.root}/{key.shards}/manifest.json"
        if output not in self._steps:
            data = self.data(key.dataset)
            kind, value = parse_partition(key.partition)
            spec = PartitionSpec(kind=kind, value=value, clients=key.clients, seed=key.seed)
            if (dataset := self.study.datasets[key.dataset]).is_split_per_site:
                spec["split"] = "per-site"
            dividing = SITE_TABLES if dataset.federation else PARTITIONERS[kind].module
            self._steps[output] = Step(
                output=output,
                log=f"{self.root}/logs/{key.shards}.log",
                settings=spec,
                code=code_digest("partition", dividing),
                context={"data": PurePath(data.output).parent, "federation": dataset.federation},
                sources=(data,),
                keep_outdated=self.keep_outdated,
                find_flaw=partial(find_shards_flaw, spec),
            )
        return self._steps[output]

    def search(self, key: RunKey) -> Step:
        """`key` names the partition and the clients that the trials train on."""
        output = f"{self.root}/{search_folder(key)}/{RESULT}"
        if output not in self._steps:
            model = self.study.models[key.model].on(key.dataset)
            if model.search is None:
                raise FedtabError(f"{key.model} has no `search` on {key.dataset}.")
            step = self._training("tune", key, model, output)
            asked = {"space": model.search.space, "trials": model.search.trials}
            # The place is in the search's path, but its runs see only its stamp.
            place = [key.partition, key.clients]
            self._steps[output] = replace(
                step,
                log=f"{self.root}/logs/{search_folder(key)}.log",
                settings=step.settings | asked,
                context=step.context | {"data": PurePath(self.data(key.dataset).output).parent},
                given=[*step.given, asked, *(place if place != [PARTITION, CLIENTS] else ())],
            )
        return self._steps[output]

    def run(self, key: RunKey) -> Step:
        output = f"{self.root}/{key.folder}/{RECORD}"
        if output not in self._steps:
            model = self.study.models[key.model].on(key.dataset)
            step = self._training("train", key, model, output)
            if model.search:
                search = self.search(where_tuned(key, model.search))
                context = step.context | {"search": search.output}
                step = replace(step, context=context, sources=(*step.sources, search))
            if model.framework:
                step = replace(step, downloads=(str(environments.listing(model.framework)),))
            members = (self.run(key._replace(model=member.name)) for member in model.members)
            step = replace(step, sources=(*step.sources, *members))
            self._steps[output] = replace(step, find_flaw=partial(find_flaw, key))
        return self._steps[output]

    def _training(self, script: str, key: RunKey, model: StudyModel, output: str) -> Step:
        is_vertical = parse_partition(key.partition).kind == "vertical"
        # These go into the spec, so that a change counts as the user's edit and not as an upgrade.
        own: dict[str, object] = {"own_code": model.own_code} if model.own_code else {}
        if (transport := self.study.settings.transport) != "simulation":
            own["transport"] = transport
        if script == "train" and self.study.decision_setting("recalibrate", key.dataset):
            own["recalibrate"] = True
        federation = self.study.datasets[key.dataset].federation
        return Step(
            output=output,
            log=f"{self.root}/logs/{key.folder}.log",
            settings={"run": key._asdict(), "type": model.type, "settings": model.values(), **own},
            code=code_digest(
                script, *model.modules(is_vertical), *[SITE_LAUNCHER] * bool(federation)
            ),
            context={
                "shards": f"{self.root}/{key.shards}",
                "algorithm_file": model.algorithm_file,
                "algorithm_checksum": model.own_checksum,
                "federation": federation,
            },
            given=[model.type, model.values(given_only=True), own],
            sources=(self.shards(key),),
            keep_outdated=self.keep_outdated,
        )


@dataclass(frozen=True)
class Work:
    searches: dict[RunKey, Estimate]
    runs: dict[RunKey, Estimate]
    rest: list[Estimate]  # data, explanations, tables and figures; downloads are not counted


def work_left(plan: Plan) -> Work:
    study = plan.study

    @cache
    def size(dataset: str, sampled: bool = True) -> estimates.Size:
        manifest = Path(plan.data(dataset).output)
        return estimates.size_of(study.datasets[dataset], manifest, sampled=sampled)

    def costs(keys: Iterable[RunKey], estimate: Callable[..., Estimate]) -> dict[RunKey, Estimate]:
        @cache
        def for_any_seed(key: RunKey) -> Estimate:
            model = study.models[key.model].on(key.dataset)
            found = estimate(size(key.dataset), model, key, at_most=False)
            is_simulated = study.settings.transport == "simulation"
            return found if is_simulated else estimates.with_processes(found, key.clients)

        return {key: for_any_seed(key._replace(seed=0)) for key in keys}

    runs = [key for key in study.runs if not plan.run(key).is_done]
    searches = [key for key in searches_of(study.models, runs) if not plan.search(key).is_done]
    shards = {key.shards: key.dataset for key in (*searches, *runs) if not plan.shards(key).is_done}
    tables = [name for name in dict.fromkeys(shards.values()) if not plan.data(name).is_done]
    rest = [
        *(estimates.preprocessing(size(name, False)) for name in tables),
        *(estimates.partitioning(size(name)) for name in shards.values()),
        *(
            Estimate(START_SECONDS + EXPLAINING_SECONDS * len(step.settings["runs"]), 600)
            for step in plan.explanations.values()
            if not step.is_done
        ),
        *(DRAWING for step in plan.products.values() if not step.is_done),
    ]
    return Work(costs(searches, estimates.searching), costs(runs, estimates.training), rest)
