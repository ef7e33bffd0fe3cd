"""What is made from a study's runs: metrics.csv, which tables and figures, and the report."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import Any

from fedtab.registry import FIGURES, MODEL_TYPES, TABLES
from fedtab.runs.grid import Grid, RunKey, runs_of
from fedtab.study.digest import code_digest
from fedtab.study.step import Step
from fedtab.study.study import Study

HEADINGS = {
    "scores": "Scores",
    "r2": "R²",
    "auc": "AUC",
    "per-client": "Scores per client",
    "gains": "Gain over training alone",
    "to-target": "Rounds and bytes to a target",
    "costs": "Costs",
}
SIBLINGS = {".md": (".tex", ".csv", ".html"), ".png": (".pdf",)}
TASKS = {"r2": "regression", "auc": "classification"}
PLAIN = {"fedavg", "histogram", "solo", "centralised"}  # no rival to FedAvg among these


def product_steps(study: Study, folder: str, run: Callable[[RunKey], Step]) -> list[Step]:
    """The steps that write into `folder`; the report, which shows the others, comes last."""

    def step(name: str, modules: list[str], grids: Sequence[Grid], **settings: Any) -> Step:
        return Step(
            output=f"{folder}/{name}",
            log=f"{study.root}/logs/{PurePath(name).with_suffix('.log')}",
            settings={"modules": modules, "selection": _selection(study, grids), **settings},
            code=code_digest("draw", *modules),
            context={"root": study.root},
            siblings=SIBLINGS.get(PurePath(name).suffix, ()),
            sources=tuple(map(run, runs_of(grids))),
        )

    metrics = step("metrics.csv", ["fedtab.report.aggregate"], study.grids)
    tables = [
        step(f"tables/{name}.md", [TABLES[kind], "fedtab.report.table"], grids, **settings)
        for name, kind, grids, settings in _tables(study)
    ]
    figures = [
        step(
            f"figures/{kind}-{dataset}.png",
            [FIGURES[kind], "fedtab.report.figure"],
            grids,
            figure=study.figure_settings(kind, dataset).model_dump(),
        )
        for kind, dataset, grids in _figures(study)
    ]
    page = {
        "title": study.settings.name,
        "description": study.settings.description,
        "notices": study.notices,
        "tables": [f"tables/{PurePath(table.output).stem}" for table in tables],
        "figures": [f"figures/{PurePath(figure.output).stem}" for figure in figures],
    }
    report = step("report.html", ["fedtab.report.page"], study.grids, page=page)
    return [
        metrics,
        *tables,
        *figures,
        replace(report, sources=(*report.sources, *tables, *figures)),
    ]


def _tables(study: Study) -> Iterator[tuple[str, str, list[Grid], dict[str, Any]]]:
    """Yield each table's name, kind, runs and settings."""
    credits = {n: [d.settings.credit, d.settings.licence] for n, d in study.datasets.items()}
    yield (
        "datasets",
        "datasets",
        study.grids,
        {"title": "Data sets", "options": {"credits": credits}},
    )
    for kind, heading in HEADINGS.items():
        for name, grids in study.tables.items():
            settings: dict[str, Any] = {"title": f"{heading}: {name}"}
            algorithms = {study.models[m].settings.algorithm for g in grids for m in g.models}
            if kind in TASKS:
                fitting = [n for n, d in study.datasets.items() if d.settings.task == TASKS[kind]]
                grids = _keeping(grids, "datasets", fitting)
            if kind == "to-target" and name in study.targets:
                settings["options"] = {"target": study.targets[name]}
            elif kind == "to-target" and not ("fedavg" in algorithms and algorithms - PLAIN):
                continue
            if grids and (kind != "gains" or "solo" in algorithms):
                yield f"{kind}-{name}", kind, grids, settings


def _figures(study: Study) -> Iterator[tuple[str, str, list[Grid]]]:
    swept = {name for name, model in study.models.items() if model.sweep}
    for kind in FIGURES:
        for dataset in study.datasets:
            grids = _keeping(study.grids, "datasets", [dataset])
            if kind == "clients":
                grids = _with_several_client_counts(grids)
            if kind == "sweep":
                grids = _keeping(grids, "models", swept)
            if grids:
                yield kind, dataset, grids


def _keeping(grids: Sequence[Grid], axis: str, names: Collection[str]) -> list[Grid]:
    """The grids that still have runs if only these names stay on one axis."""

    def narrowed(grid: Grid) -> Grid:
        kept: Any = {axis: tuple(name for name in getattr(grid, axis) if name in names)}
        grid = replace(grid, **kept)
        return replace(grid, left_out=tuple(e for e in grid.left_out if e[0] in grid.datasets))

    return [grid for grid in map(narrowed, grids) if any(grid)]


def _with_several_client_counts(grids: Sequence[Grid]) -> list[Grid]:
    """Keep the partitions that give a line. If none does, keep all: points still compare."""
    counts: dict[str, set[int | str]] = {}
    for key in runs_of(grids):
        counts.setdefault(key.partition, set()).add(key.clients)
    varied = {partition for partition, found in counts.items() if len(found) > 1} or set(counts)
    return _keeping(grids, "partitions", varied)


def _selection(study: Study, grids: Sequence[Grid]) -> dict[str, Any]:
    palette = list(dict.fromkeys([*MODEL_TYPES, *study.models]))
    models: dict[str, dict[str, Any]] = {}
    for model in (study.models[name] for grid in grids for name in grid.models):
        models[model.name] = {"label": model.label, "colour": palette.index(model.name)}
        if model.sweep:
            models[model.name]["sweep"] = asdict(model.sweep)
    return {"grids": [asdict(grid) for grid in grids], "models": models}
