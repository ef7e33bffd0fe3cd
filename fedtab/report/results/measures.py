"""What each score is called, and which way is better."""

from dataclasses import dataclass

METRIC_OF_TASK = {"classification": "accuracy", "regression": "mse"}


@dataclass(frozen=True)
class Measure:
    name: str  # within a sentence
    is_error: bool = False  # lower is better; all other scores are fractions, shown in percent

    @property
    def heading(self) -> str:
        return self.name[:1].upper() + self.name[1:]

    def gain(self, score: float, other: float) -> float:
        """Positive if `score` is the better one."""
        return other - score if self.is_error else score - other


MEASURES = {
    "accuracy": Measure("accuracy"),
    "balanced_accuracy": Measure("balanced accuracy"),
    "macro_f1": Measure("macro F1"),
    "auc": Measure("AUC"),
    "pr_auc": Measure("PR-AUC"),
    "log_loss": Measure("log loss", is_error=True),
    "mse": Measure("MSE", is_error=True),
    "rmse": Measure("RMSE", is_error=True),
    "mae": Measure("MAE", is_error=True),
    "r2": Measure("R²"),
    "": Measure("score"),  # of a data set that has no record yet
}
