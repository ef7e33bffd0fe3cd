"""The steps that make metrics.csv, the tables, the figures and the report from a study's runs."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import Any

from fedtab.registry import FIGURES, METRICS, MODEL_TYPES, TABLES
from fedtab.runs.grid import Grid, RunKey, runs_of
from fedtab.study import contents
from fedtab.study.digest import code_digest
from fedtab.study.explanations import explanation_steps
from fedtab.study.step import Step
from fedtab.study.study import Study

SIBLINGS = {".md": (".tex", ".csv", ".html"), ".png": (".pdf",)}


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

    def shown(
        pattern: str, modules: dict[str, str], writer: str, content: contents.Content
    ) -> Step:
        name, kind, grids, settings = content
        made = step(pattern.format(name), [modules[kind], writer], grids, **settings)
        if kind != "importance":
            return made
        explanations = explanation_steps(study, run, grids[0].datasets[0])
        return replace(made, sources=(*made.sources, *explanations))

    metrics = step("metrics.csv", ["fedtab.report.aggregate"], study.grids)
    tables = [
        shown("tables/{}.md", TABLES, "fedtab.report.tables.table", each)
        for each in contents.tables(study)
    ]
    figures = [
        shown("figures/{}.png", FIGURES, "fedtab.report.figures.drawing.style", each)
        for each in contents.figures(study)
    ]
    page = {
        "title": study.settings.name,
        "description": study.settings.description,
        "notices": [*study.notices, *_idle_headlines(study)],
        "tables": [f"tables/{PurePath(table.output).stem}" for table in tables],
        "figures": [f"figures/{PurePath(figure.output).stem}" for figure in figures],
    }
    report = step("report.html", ["fedtab.report.page.render"], study.grids, page=page)
    return [
        metrics,
        *tables,
        *figures,
        replace(report, sources=(*report.sources, *tables, *figures)),
    ]


def _idle_headlines(study: Study) -> list[str]:
    tasks = {dataset.settings.task for dataset in study.datasets.values()}
    return [
        f"The metric {metric} is not used: it is for {METRICS[metric]}, and no data set is."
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
        if model.sweep:
            models[model.name]["sweep"] = asdict(model.sweep)
    headlines = {METRICS[metric]: metric for metric in study.settings.metric}
    return {"grids": [asdict(grid) for grid in grids], "models": models, "headlines": headlines}
