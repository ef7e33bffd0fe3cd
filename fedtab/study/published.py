"""Which of a study's runs can stand beside published figures, and the products that show them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from fedtab.report.results.published_cells import Overlap, publication
from fedtab.runs.grid import Grid
from fedtab.study.datasets import StudyDataset
from fedtab.study.models import StudyModel
from fedtab.study.study import Study

TALK_TABLES = {
    "scores": "Ours against FedTree's talk: scores",
    "times": "Ours against FedTree's talk: seconds per round",
    "batching": "Ours against FedTree's talk: messages per node or per level",
}
# Of a data set's settings, those that make it another problem, and those that change no row.
_DEFINING = {"target", "task"}
_HARMLESS = {"shape", "credit", "licence", "folder"}


def published_tables(study: Study) -> Iterator[tuple[str, str, list[Grid], dict[str, Any]]]:
    """Yield each table's name, kind, runs and settings."""
    grids, options = _overlap(study, "benchmark")
    if grids:
        title = "Ours against Lindskog and Prehofer's benchmark"
        yield "published", "published", grids, {"title": title, "options": options}
    for table, title in TALK_TABLES.items():
        # The talk gives few times, so ours are shown for all that it gives a score for.
        grids, options = _overlap(study, "fedtree", "batching" if table == "batching" else "scores")
        if grids:
            options["table"] = table
            if table == "batching":
                options["link"] = study.settings.link.model_dump()
            yield f"fedtree-{table}", "fedtree", grids, {"title": title, "options": options}


def published_figures(study: Study) -> Iterator[tuple[str, list[Grid], dict[str, Any]]]:
    """Yield each figure's name, runs and options."""
    grids, options = _overlap(study, "benchmark")
    if grids:
        yield "published", grids, options


def _overlap(study: Study, source: str, table: str = "") -> tuple[list[Grid], dict[str, Any]]:
    """The runs that have a published cell, and what a `Counterparts` is made from."""
    published = publication(source)
    setups = {cell.setup for cell in published.cells if table in ("", cell.table)}
    datasets = {n: d for n, d in study.datasets.items() if not _DEFINING & set(d.given)}
    kinds = {
        name: _kind(model)
        for name, model in study.models.items()
        if not (model.sweep or (model.framework and table == "batching"))
    }
    grids = []
    for grid in study.grids:
        for division, keys in groupby(grid, lambda key: (key.dataset, key.partition, key.clients)):
            dataset, partition, clients = division
            models = tuple(
                name
                for name in dict.fromkeys(key.model for key in keys)
                if name in kinds
                and (*division, *kinds[name]) in setups
                and _kind(study.models[name].on(dataset)) == kinds[name]
            )
            if models and dataset in datasets:
                grids.append(Grid((dataset,), (partition,), (clients,), models, grid.seeds))
    changes = {grid.datasets[0]: _changes(datasets[grid.datasets[0]]) for grid in grids}
    overlap: Overlap = {
        "source": source,
        "checksum": published.checksum,  # so that a corrected figure redraws the product
        "kinds": {name: kinds[name] for grid in grids for name in grid.models},
        "changes": {dataset: phrase for dataset, phrase in changes.items() if phrase},
    }
    return grids, {"overlap": overlap}


def _kind(model: StudyModel) -> tuple[str, str]:
    """The model's type and its method, as the published files name them."""
    settings = model.settings
    if model.framework == "fate":  # the talk's baseline has cells of its own
        return model.type, "fate"
    layers = {"epsilon": "private", "encryption": "paillier", "secure_aggregation": "secure"}
    plain = "plain" if settings.algorithm in ("fedavg", "histogram") else settings.algorithm
    return model.type, next((m for key, m in layers.items() if getattr(settings, key, None)), plain)


def _changes(dataset: StudyDataset) -> str:
    """How the study's data differ from the catalogue's."""
    given, phrases = set(dataset.given) - _HARMLESS, []
    if given & {"path", "files"}:
        phrases.append("a replaced file")
    if "rows" in given:
        rows = dataset.settings.rows
        phrases.append(f"a sample of at most {rows:,} rows" if rows else "all rows of the file")
    if others := sorted(given - {"path", "files", "rows"}):
        phrases.append(f"changed settings ({', '.join(others)})")
    return " and ".join(phrases)
