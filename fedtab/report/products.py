"""Making the one table, figure or file that a job's spec names.

Modules are loaded by name, so that a table's job does not import the figures' code, and a change to
that code does not redraw the table.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from fedtab.report.results.selection import Selection, SelectionSpec
from fedtab.settings.figures import FigureSettings


class PageSpec(TypedDict):
    title: str
    description: str
    notices: list[str]
    # Relative to the page, and without a suffix.
    tables: list[str]
    figures: list[str]
    about: NotRequired[dict[str, Any]]  # by data set, for its model card


@dataclass(frozen=True)
class ProductSpec:
    """A table has a `title`, a figure has `figure`, the page has `page`, and metrics.csv has none.

    modules: the one that makes the product and then, for a table or figure, the one that saves it.
    figure: the fields of `FigureSettings`.
    options: further arguments of the table's `build` or the figure's `draw`.
    """

    modules: list[str]
    selection: SelectionSpec
    title: str | None = None
    figure: dict[str, Any] | None = None
    page: PageSpec | None = None
    options: dict[str, Any] = field(default_factory=dict)
    sources: str = ""  # a fingerprint of the inputs, which every job's stamp adds


def make(spec: Mapping[str, Any], root: Path, output: Path, stale: Collection[Path] = ()) -> None:
    """Draw from the records under `root`. Runs whose folder is in `stale` count as not run.

    spec: the fields of a `ProductSpec`.
    """
    product = ProductSpec(**spec)
    selection = replace(Selection.from_json(root, product.selection), stale=frozenset(stale))
    maker, *writer = map(import_module, product.modules)
    stem = output.with_suffix("")
    if product.title is not None:
        writer[0].write_table(maker.build(selection, product.title, **product.options), stem)
    elif product.figure is not None:
        settings = FigureSettings(**product.figure)
        writer[0].save_figure(maker.draw(selection, settings, **product.options), stem, settings)
    elif page := product.page:
        tables = [output.parent / name for name in page["tables"]]
        figures = [output.parent / name for name in page["figures"]]
        maker.write_page(selection, output, **{**page, "tables": tables, "figures": figures})
    else:
        maker.write_metrics(selection, output)
