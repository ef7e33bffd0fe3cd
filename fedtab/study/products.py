"""What is made from a study's runs: metrics.csv, which tables and figures, and the report."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import Any

from fedtab.registry import FIGURES, MODEL_TYPES, TABLES
from fedtab.runs.grid import Grid, runs_of
from fedtab.runs.record import RECORD
from fedtab.study.digest import code_digest
from fedtab.study.step import Step
from fedtab.study.study import Study


def product_steps(study: Study, folder: str) -> list[Step]:
    """The steps that write into `folder`; the report, which shows the others, comes last."""

    def step(name: str, modules: list[str], grids: Sequence[Grid], **settings: Any) -> Step:
        return Step(
            output=f"{folder}/{name}",
            log=f"{study.root}/logs/{PurePath(name).with_suffix('.log')}",
            settings={"modules": modules, "selection": _selection(study, grids), **settings},
            code=code_digest("draw", *modules),
            context={"root": study.root},
            inputs=tuple(f"{study.root}/{key.folder}/{RECORD}" for key in runs_of(grids)),
        )

    metrics = step("metrics.csv", ["fedtab.report.aggregate"], study.grids)
    tables = [
        step(f"tables/{name}.md", [TABLES[kind], "fedtab.report.table"], grids, title=title)
        for name, kind, title, grids in _tables(study)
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
    shown = (shown.output for shown in (*tables, *figures))
    return [metrics, *tables, *figures, replace(report, inputs=(*report.inputs, *shown))]


def _tables(study: Study) -> Iterator[tuple[str, str, str, list[Grid]]]:
    yield "datasets", "datasets", "Data sets", study.grids
    regression = [name for name, d in study.datasets.items() if d.settings.task == "regression"]
    for name, grids in study.tables.items():
        yield f"scores-{name}", "scores", f"Scores: {name}", grids
        if regression_grids := _restricted(grids, regression):
            yield f"r2-{name}", "r2", f"R²: {name}", regression_grids
    for name, grids in study.tables.items():
        yield f"costs-{name}", "costs", f"Costs: {name}", grids


def _figures(study: Study) -> Iterator[tuple[str, str, list[Grid]]]:
    for kind in ("clients", "curves", "partitions"):
        for dataset in study.datasets:
            grids = _restricted(study.grids, [dataset])
            if kind == "clients":
                grids = _with_several_client_counts(grids)
            if grids:
                yield kind, dataset, grids


def _restricted(grids: Sequence[Grid], datasets: Collection[str]) -> list[Grid]:
    narrowed = (
        replace(
            grid,
            datasets=tuple(name for name in grid.datasets if name in datasets),
            left_out=tuple(entry for entry in grid.left_out if entry[0] in datasets),
        )
        for grid in grids
    )
    return [grid for grid in narrowed if any(grid)]


def _with_several_client_counts(grids: Sequence[Grid]) -> list[Grid]:
    """Keep the partitions that give a line. If none does, keep all: points still compare."""
    counts: dict[str, set[int | str]] = {}
    for key in runs_of(grids):
        counts.setdefault(key.partition, set()).add(key.clients)
    varied = {partition for partition, found in counts.items() if len(found) > 1} or set(counts)
    narrowed = (replace(g, partitions=tuple(p for p in g.partitions if p in varied)) for g in grids)
    return [grid for grid in narrowed if any(grid)]


def _selection(study: Study, grids: Sequence[Grid]) -> dict[str, Any]:
    palette = list(dict.fromkeys([*MODEL_TYPES, *study.models]))
    models = {
        name: {"label": study.models[name].label, "colour": palette.index(name)}
        for grid in grids
        for name in grid.models
    }
    return {"grids": [asdict(grid) for grid in grids], "models": models}
