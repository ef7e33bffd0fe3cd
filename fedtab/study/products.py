"""The steps that make metrics.csv, the tables, the figures and the report from a study's runs.

Each table or figure costs a job, so a study gets only those that have something to show.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import Any

from fedtab.jobs.digest import code_digest
from fedtab.registry import BASELINES, FIGURES, METRICS, MODEL_TYPES, TABLES, role_of
from fedtab.runs.grid import Grid, RunKey, runs_of
from fedtab.settings.frameworks import FRAMEWORKS
from fedtab.settings.nets import role_in
from fedtab.study.explanations import explanation_steps
from fedtab.study.models import StudyModel
from fedtab.study.published import published_figures, published_tables
from fedtab.study.step import Step
from fedtab.study.study import Study
from fedtab.study.validations import validation_steps

SIBLINGS = {".md": (".tex", ".csv", ".html"), ".png": (".pdf",)}
HEADINGS = {
    "differences": "Differences to the leader",
    "scores": "Scores",
    "r2": "R²",
    "auc": "AUC",
    "all-scores": "All scores",
    "per-client": "Scores per client",
    "gains": "Gain over training alone",
    "to-target": "Rounds and bytes to a target",
    "costs": "Costs",
    "frameworks": "Frameworks",
    "messages": "Messages and time on a network",
}
TASKS = {"r2": "regression", **dict.fromkeys(("auc", "calibration", "decision"), "classification")}
PLAIN = {"fedavg", "histogram", "newton", "mix", *BASELINES}  # no rival to FedAvg among these
OF_WHOLE_STUDY = ("ranks", "published")  # every other figure shows one data set
FEWEST_RANKED_DATASETS = 3
ABOUT = {"credit", "licence", "drop", "rows"}  # a data set's settings that its model card gives

Content = tuple[str, str, list[Grid], dict[str, Any]]  # name, kind, runs and settings


def product_steps(study: Study, folder: str, run: Callable[[RunKey], Step]) -> list[Step]:
    """The steps that write into `folder`; the report, which shows the others, comes last."""
    validations = validation_steps(study, run)

    def step(name: str, modules: list[str], grids: Sequence[Grid], **settings: Any) -> Step:
        return Step(
            output=f"{folder}/{name}",
            log=f"{study.root}/logs/{PurePath(name).with_suffix('.log')}",
            settings={"modules": modules, "selection": _selection(study, grids), **settings},
            code=code_digest("draw", *modules),
            context={"root": study.root},
            siblings=SIBLINGS.get(PurePath(name).suffix, ()),
            sources=(*map(run, runs_of(grids)), *validations),
        )

    def shown(pattern: str, modules: dict[str, str], writer: str, content: Content) -> Step:
        name, kind, grids, settings = content
        made = step(pattern.format(name), [modules[kind], writer], grids, **settings)
        if kind != "importance":
            return made
        explanations = explanation_steps(study, run, grids[0].datasets[0])
        return replace(made, sources=(*made.sources, *explanations))

    metrics = step("metrics.csv", ["fedtab.report.aggregate"], study.grids)
    tables = [
        shown("tables/{}.md", TABLES, "fedtab.report.tables.table", each) for each in _tables(study)
    ]
    figures = [
        shown("figures/{}.png", FIGURES, "fedtab.report.figures.drawing.style", each)
        for each in _figures(study)
    ]
    page = {
        "title": study.settings.name,
        "description": study.settings.description,
        "notices": [*study.notices, *_idle_headlines(study)],
        "about": {
            name: dataset.settings.model_dump(mode="json", include=ABOUT)
            for name, dataset in study.datasets.items()
        },
        "tables": [f"tables/{PurePath(table.output).stem}" for table in tables],
        "figures": [f"figures/{PurePath(figure.output).stem}" for figure in figures],
    }
    report = step("report.html", ["fedtab.report.page.render"], study.grids, page=page)
    # The page names a threshold, so the job that gives it to the models comes first.
    first = [metrics] * bool(metrics.settings["selection"]["thresholds"])
    return [
        metrics,
        *tables,
        *figures,
        replace(report, sources=(*report.sources, *first, *tables, *figures)),
    ]


def _idle_headlines(study: Study) -> list[str]:
    tasks = {dataset.settings.task for dataset in study.datasets.values()}
    return [
        f"The metric {metric} is not used, because no data set's task is {METRICS[metric]}."
        for metric in study.settings.metric
        if METRICS[metric] not in tasks
    ]


def _selection(study: Study, grids: Sequence[Grid]) -> dict[str, Any]:
    palette = list(dict.fromkeys([*MODEL_TYPES, *study.models]))
    models: dict[str, dict[str, Any]] = {}
    for model in (study.models[name] for grid in grids for name in grid.models):
        models[model.name] = {
            "label": model.label,
            "colour": palette.index(model.name),
            "algorithm": model.settings.algorithm,
        }
        if model.framework:
            models[model.name]["framework"] = model.framework
        if model.sweep:
            models[model.name]["sweep"] = asdict(model.sweep)
    headlines = {METRICS[metric]: metric for metric in study.settings.metric}
    thresholds = {
        name: {"rule": rule, "names_positive": study.datasets[name].settings.positive is not None}
        for grid in grids
        for name in grid.datasets
        if name in study.datasets and (rule := study.decision_setting("threshold", name))
    }
    runs = {"grids": [asdict(grid) for grid in grids], "models": models}
    return {**runs, "headlines": headlines, "thresholds": thresholds}


def _tables(study: Study) -> Iterator[Content]:
    credits = {n: [d.settings.credit, d.settings.licence] for n, d in study.datasets.items()}
    settings: dict[str, Any] = {"title": "Data sets", "options": {"credits": credits}}
    yield "datasets", "datasets", study.grids, settings
    for kind, heading in HEADINGS.items():
        for name, planned in study.tables.items():
            grids, settings = _showable(study, kind, planned), {"title": f"{heading}: {name}"}
            if kind == "messages":
                settings["options"] = {"link": study.settings.link.model_dump()}
            if kind == "to-target" and name in study.targets:
                settings["options"] = {"target": study.targets[name]}
            elif not _is_informative(study, kind, grids):
                continue
            yield f"{kind}-{name}", kind, grids, settings
    for dataset in study.datasets:
        own = _restricted(study.grids, "datasets", [dataset])
        sites = _restricted(_restricted(own, "partitions", ["natural"]), "clients", ["sites"])
        has_new_sites = study.datasets[dataset].settings.split == "new-site"
        if _any_trains_alone(_algorithms(study, sites)) and not has_new_sites:
            yield f"sites-{dataset}", "sites", sites, {"title": f"Each site's gain: {dataset}"}
            yield f"alone-{dataset}", "alone", own, {"title": f"Against training alone: {dataset}"}
        if sites:
            yield f"by-site-{dataset}", "by-site", own, {"title": f"Scores by site: {dataset}"}
        if study.datasets[dataset].settings.subgroups:
            yield f"subgroups-{dataset}", "subgroups", own, {"title": f"Subgroups: {dataset}"}
        title = f"Importance of columns: {dataset}"
        yield f"importance-{dataset}", "importance", own, {"title": title}
        if regressions := _restricted(own, "models", _global_regressions(study)):
            is_odds = study.datasets[dataset].settings.task == "classification"
            title = f"{'Odds ratios' if is_odds else 'Coefficients'}: {dataset}"
            yield f"coefficients-{dataset}", "coefficients", regressions, {"title": title}
    if _has_ranks(study):
        yield "ranks", "ranks", study.grids, {"title": "Mean ranks over the data sets"}
    yield from published_tables(study)


def _figures(study: Study) -> Iterator[Content]:
    def settings(kind: str, dataset: str = "") -> dict[str, Any]:
        return {"figure": study.figure_settings(kind, dataset).model_dump()}

    for kind in (kind for kind in FIGURES if kind not in OF_WHOLE_STUDY):
        for dataset in study.datasets:
            if grids := _showable(study, kind, _restricted(study.grids, "datasets", [dataset])):
                yield f"{kind}-{dataset}", kind, grids, settings(kind, dataset)
    if _has_ranks(study):
        yield "ranks", "ranks", study.grids, settings("ranks")
    for name, grids, options in published_figures(study):
        yield name, name, grids, settings(name) | {"options": options}


def _showable(study: Study, kind: str, grids: list[Grid]) -> list[Grid]:
    """The runs that this kind can show."""
    if kind in TASKS:
        fitting = [name for name, d in study.datasets.items() if d.settings.task == TASKS[kind]]
        return _restricted(grids, "datasets", fitting)
    if kind in ("per-client", "partitions"):  # under `vertical`, every party holds every row
        return _restricted(grids, "partitions", set(study.partitions) - {"vertical"})
    if kind == "sweep":
        return _restricted(grids, "models", {name for name, m in study.models.items() if m.sweep})
    if kind == "frameworks":
        return _restricted(grids, "models", _on_several_frameworks(study, grids))
    if kind in ("traffic", "to-target", "messages"):
        counted = {name for name, model in study.models.items() if _is_counted(model, kind)}
        return _restricted(grids, "models", counted)
    return _with_several_client_counts(grids) if kind == "clients" else grids


def _on_several_frameworks(study: Study, grids: Sequence[Grid]) -> set[str]:
    """The models with a `framework`, and fedtab's own of the same types and algorithms."""
    models = [study.models[name] for grid in grids for name in grid.models]
    kinds = {(model.type, model.settings.algorithm) for model in models if model.framework}
    return {model.name for model in models if (model.type, model.settings.algorithm) in kinds}


def _is_counted(model: StudyModel, kind: str) -> bool:
    """Another framework's messages are not counted, and its bytes only on a real transport."""
    return not model.framework or (kind != "messages" and FRAMEWORKS[model.framework].has_transport)


def _is_informative(study: Study, kind: str, grids: list[Grid]) -> bool:
    algorithms = _algorithms(study, grids)
    models = (study.models[name] for grid in grids for name in grid.models)
    match kind:
        case "differences":
            return len(_competing(study, grids)) > 1
        case "gains":
            return _any_trains_alone(algorithms)
        case "to-target":
            return "fedavg" in algorithms and bool(algorithms - PLAIN)
        case "messages":
            return any(m.device is None and m.settings.algorithm not in BASELINES for m in models)
    return bool(grids) and kind not in study.settings.metric  # `scores` shows the headline


def _algorithms(study: Study, grids: Sequence[Grid]) -> set[str]:
    return {study.models[name].settings.algorithm for grid in grids for name in grid.models}


def _competing(study: Study, grids: Sequence[Grid]) -> set[str]:
    """The federated, global models. Baselines and personal models are not ranked against them."""
    roles = {m: role_in(study.models[m].settings) for g in grids for m in g.models}
    return {name for name, role in roles.items() if not (role.is_baseline or role.is_personal)}


def _global_regressions(study: Study) -> set[str]:
    """The federated ones, or else the pooled ones, whose coefficients would only repeat theirs."""
    roles = {n: role_of(m.settings.algorithm) for n, m in study.models.items() if m.type == "glm"}
    federated = {name for name, role in roles.items() if not role.is_baseline}
    return federated or {name for name, role in roles.items() if role.is_pooled}


def _any_trains_alone(algorithms: Collection[str]) -> bool:
    return any(role_of(algorithm).is_alone for algorithm in algorithms)


def _has_ranks(study: Study) -> bool:
    competing = _competing(study, study.grids)
    models = Counter(cell[:3] for cell in {key[:4] for key in study.runs if key.model in competing})
    datasets = Counter(division[1:] for division, count in models.items() if count > 1)
    return max(datasets.values(), default=0) >= FEWEST_RANKED_DATASETS


def _restricted(grids: Sequence[Grid], axis: str, names: Collection[str]) -> list[Grid]:
    """The grids that still have runs if only these names stay on one axis."""

    def narrowed(grid: Grid) -> Grid:
        kept: Any = {axis: tuple(name for name in getattr(grid, axis) if name in names)}
        grid = replace(grid, **kept)
        return replace(grid, left_out=tuple(e for e in grid.left_out if e[0] in grid.datasets))

    return [grid for grid in map(narrowed, grids) if any(grid)]


def _with_several_client_counts(grids: Sequence[Grid]) -> list[Grid]:
    """Keep the partitions with several client counts, which give a line. If none has, keep all."""
    counts: dict[str, set[int | str]] = {}
    for key in runs_of(grids):
        counts.setdefault(key.partition, set()).add(key.clients)
    varied = {partition for partition, found in counts.items() if len(found) > 1} or set(counts)
    return _restricted(grids, "partitions", varied)
