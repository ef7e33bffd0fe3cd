"""Making the one table, figure or file that a spec names.

Modules are loaded by name, so that a table neither imports a figure's code nor is redrawn for it.
"""

from collections.abc import Collection
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from fedtab.report.results.selection import Selection
from fedtab.settings.figures import FigureSettings


def make(spec: dict[str, Any], root: Path, output: Path, stale: Collection[Path] = ()) -> None:
    """Draw from the records under `root`. Runs whose folder is in `stale` count as not run."""
    selection = replace(Selection.from_json(root, spec["selection"]), stale=frozenset(stale))
    maker, *writer = map(import_module, spec["modules"])
    stem = output.with_suffix("")
    match spec:
        case {"title": title}:
            writer[0].write_table(maker.build(selection, title, **spec.get("options", {})), stem)
        case {"figure": given}:
            settings = FigureSettings(**given)
            figure = maker.draw(selection, settings, **spec.get("options", {}))
            writer[0].save_figure(figure, stem, settings)
        case {"page": page}:
            shown = {key: [output.parent / s for s in page[key]] for key in ("tables", "figures")}
            maker.write_page(selection, output, **{**page, **shown})
        case _:
            maker.write_metrics(selection, output)
