"""What a fork server imports for a job, and which jobs share a server."""

import io
import sys
from collections.abc import Callable, Iterable
from importlib import import_module

ALWAYS = ("fedtab.jobs.script", "fedtab.jobs.resources", "pkgutil")  # runpy uses the last
FIGURE_STYLE = "fedtab.report.figures.drawing.style"


def _xgboost() -> None:
    # XGBoost does without these, and would spend most of its start-up on importing them.
    hidden = [name for name in ("sklearn", "pandas") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("fedtab.trees.xgboost.ranks")
    finally:
        for name in hidden:
            del sys.modules[name]


def _settings() -> None:
    """The first check of any settings has pydantic search all installed packages for plugins."""
    import_module("fedtab.settings.models").model_settings("gbdt", {})


def _figure() -> None:
    """Saving loads some 150 modules for fonts and file formats."""
    style = import_module(FIGURE_STYLE)
    with style.styled():
        figure = style.TiledFigure(figsize=(1, 1))
        figure.text(0, 0, "a")
        for kind in style.METADATA:
            figure.savefig(io.BytesIO(), format=kind)


# Packages that bring large libraries. Jobs share a server if they use the same ones, so that a
# run's memory figure does not count the libraries of another kind of job.
FAMILIES = (
    "fedtab.ingest",
    "fedtab.nets",
    "fedtab.nets.architectures.tabnet",
    "fedtab.report",
    "fedtab.sites",
    "fedtab.trees",
    "fedtab.trees.vertical.paillier",
    "fedtab.trees.xgboost",
    "fedtab.trees.xgboost.worker",
    "fedtab.tuning.search",
)
# By module: what its jobs would otherwise each load on first use.
FIRST_USES: dict[str, Callable[[], object]] = {
    FIGURE_STYLE: _figure,
    "fedtab.explain.explaining": _settings,
    "fedtab.runs.training": _settings,
    "fedtab.tuning.search": _settings,
    "fedtab.trees.xgboost.server": _xgboost,
    "fedtab.trees.xgboost.worker": _xgboost,
}
_loaded: set[str] = set()


def families_of(modules: Iterable[str]) -> frozenset[str]:
    return frozenset(f for name in modules for f in FAMILIES if f"{name}.".startswith(f"{f}."))


def preload(modules: Iterable[str]) -> None:
    for name in (*ALWAYS, *modules):
        if name not in _loaded:
            import_module(name)
            if name in FIRST_USES:
                FIRST_USES[name]()
            _loaded.add(name)
    if "numba" in sys.modules:
        import_module("numpy.ma")  # numba does, on a kernel's first call


def reseed() -> None:
    """Give a job its own global generators, as a new Python would. Only users' code uses them."""
    if generator := sys.modules.get("numpy.random"):
        generator.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
