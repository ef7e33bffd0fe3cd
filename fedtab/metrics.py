"""Scores of predictions on test rows: exactly from the rows, or from sums over several clients."""

from collections.abc import Iterable

import numpy as np

# Keeps the log loss finite where a model rules out the true class.
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)

# Probabilities are counted in equal steps of their log-odds, which keeps rare outcomes apart.
SCORE_BINS, LARGEST_LOG_ODDS = 2**14, 20.0
_BINS_PER_UNIT = SCORE_BINS / (2 * LARGEST_LOG_ODDS)


def score(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Score probabilities [rows, classes] or values [rows]. An undefined score is left out."""
    if predicted.ndim == 1:
        variance = float(truth.var()) if np.ptp(truth) else 0.0
        return regression_scores(error_sums(truth, predicted), variance)
    counts = class_counts(truth, predicted)
    areas = (_areas(truth == label, predicted[:, label]) for label in ranked_classes(counts))
    return classification_scores(counts, error_sums(truth, predicted), areas)


def error_sums(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The rows, and then the total log loss, or the total squared and absolute errors."""
    if predicted.ndim == 1:
        errors = truth - predicted
        return np.array([len(truth), np.square(errors).sum(), np.abs(errors).sum()])
    of_truth = predicted[np.arange(len(truth)), truth].astype(np.float64)
    return np.array([len(truth), (-np.log(of_truth.clip(LEAST_PROBABILITY, 1))).sum()])


def regression_scores(sums: np.ndarray, variance: float) -> dict[str, float]:
    mse, mae = (sums[1:] / sums[0]).tolist()
    scores = {"mse": mse, "rmse": mse**0.5, "mae": mae}
    return {**scores, "r2": 1 - mse / variance} if variance else scores


def class_counts(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The rows that have each class, that were given it, and both: [3, classes]."""
    choice, classes = predicted.argmax(axis=1), predicted.shape[1]
    kinds = truth, choice, truth[choice == truth]
    return np.stack([np.bincount(labels, minlength=classes) for labels in kinds])


def ranked_classes(counts: np.ndarray) -> list[int]:
    """Those whose areas are averaged. With more than two classes, each stands against the rest."""
    present = np.flatnonzero(counts[0]).tolist()
    return [] if len(present) < 2 else [1] if counts.shape[1] == 2 else present


def classification_scores(
    counts: np.ndarray, sums: np.ndarray, areas: Iterable[tuple[float, float]]
) -> dict[str, float]:
    actual, chosen, hits = counts
    present, named = np.flatnonzero(actual), np.flatnonzero(actual + chosen)
    scores = {
        "accuracy": float(hits.sum() / actual.sum()),
        "balanced_accuracy": float(np.mean(hits[present] / actual[present])),
        "macro_f1": float(np.mean(2 * hits[named] / (actual + chosen)[named])),
        "log_loss": float(sums[1] / sums[0]),
    }
    means = (float(np.mean(kind)) for kind in zip(*areas, strict=True))
    return scores | dict(zip(("auc", "pr_auc"), means, strict=False))


def _areas(is_positive: np.ndarray, confidence: np.ndarray) -> tuple[float, float]:
    """The areas under the ROC curve, where a tie counts half, and the precision-recall steps."""
    positives, negatives = np.sort(confidence[is_positive]), np.sort(confidence[~is_positive])
    below, up_to = (np.searchsorted(negatives, positives, side) for side in ("left", "right"))
    roc = (below.sum() + up_to.sum()) / (2 * len(positives) * len(negatives))
    # With each positive row's confidence as the threshold:
    true_alarms = len(positives) - np.searchsorted(positives, positives)
    precision = true_alarms / (true_alarms + len(negatives) - below)
    return float(roc), float(precision.mean())


def score_histogram(is_positive: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The negative and the positive rows, by their probability: [2, SCORE_BINS]."""
    with np.errstate(divide="ignore"):
        log_odds = np.log(confidence) - np.log1p(-np.minimum(confidence, 1))
    bins = ((log_odds + LARGEST_LOG_ODDS) * _BINS_PER_UNIT).clip(0, SCORE_BINS - 1).astype(np.intp)
    return np.bincount(is_positive * SCORE_BINS + bins, minlength=2 * SCORE_BINS).reshape(2, -1)


def histogram_areas(histogram: np.ndarray) -> tuple[float, float]:
    """The areas of `score`, if the rows in one bin count as a tie."""
    negatives, positives = histogram[:, histogram.any(axis=0)][:, ::-1].astype(np.float64)
    false_alarms, true_alarms = negatives.cumsum(), positives.cumsum()
    roc = negatives @ (true_alarms - positives / 2) / (false_alarms[-1] * true_alarms[-1])
    precision = true_alarms / (true_alarms + false_alarms)
    return float(roc), float(positives @ precision / true_alarms[-1])


def bin_probabilities(bins: np.ndarray) -> np.ndarray:
    """The probability in the middle of each of these bins of a `score_histogram`."""
    return 1 / (1 + np.exp(LARGEST_LOG_ODDS - (bins + 0.5) / _BINS_PER_UNIT))


def forecasts(truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For calibration: whether each row's forecast came true, and the probability given to it.

    The forecast is the second of two classes, and otherwise the most likely class.
    """
    named = np.ones_like(truth) if predicted.shape[1] == 2 else predicted.argmax(axis=1)
    return truth == named, predicted[np.arange(len(truth)), named]
