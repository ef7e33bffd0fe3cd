"""Compare federated trees and neural networks on tabular data."""

import sys
from typing import TYPE_CHECKING

# Here, as every way into fedtab passes this line before it imports a module that Windows lacks.
if sys.platform == "win32":
    sys.exit("fedtab does not run on Windows itself. Use it in WSL, which `wsl --install` sets up.")

if TYPE_CHECKING:
    from os import PathLike

    from fedtab.predict.predictor import Predictor
    from fedtab.report.frames import Results

__version__ = "0.3.0"
__all__ = ["load_model", "load_results"]


def load_model(run: "str | PathLike[str]", *, threshold: float | None = None) -> "Predictor":
    """Open the model in a run's folder, for `predict(frame)` and `predict_proba(frame)`.

    threshold: a probability to use in place of the study's.
    """
    from fedtab.predict.predictor import Predictor  # here, as every job imports this package

    return Predictor(run, threshold)


def load_results(study: "str | PathLike[str]") -> "Results":
    """Open results/NAME, for its `metrics`, `history` and `predictions` as DataFrames."""
    from fedtab.report.frames import Results

    return Results(study)
