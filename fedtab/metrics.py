"""Scores of predictions: exactly from the rows, or from sums over several clients.

`weight` is each row's, as scikit-learn's `sample_weight`. None counts each row once.
"""

from collections.abc import Iterable

import numpy as np

# Keeps the log loss finite where a model rules out the true class.
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)

# Probabilities are counted in equal steps of their log-odds, which keeps rare outcomes apart.
SCORE_BINS, LARGEST_LOG_ODDS = 2**14, 20.0
_BINS_PER_UNIT = SCORE_BINS / (2 * LARGEST_LOG_ODDS)
_MOST_NEWTON_STEPS = 100

Weight = np.ndarray | None


def score(truth: np.ndarray, predicted: np.ndarray, weight: Weight = None) -> dict[str, float]:
    """Score probabilities [rows, classes] or values [rows]. An undefined score is left out."""
    errors = error_sums(truth, predicted, weight)
    if predicted.ndim == 1:
        spread = np.square(truth - np.average(truth, weights=weight))
        variance = float(np.average(spread, weights=weight)) if np.ptp(truth) else 0.0
        return regression_scores(errors, variance)
    counts = class_counts(truth, predicted, weight)
    areas = (_areas(truth == c, predicted[:, c], weight) for c in ranked_classes(counts))
    scores = classification_scores(counts, errors, areas)
    if predicted.shape[1] > 2:
        return scores
    by_truth = np.stack([truth == 0, truth == 1]) * (1.0 if weight is None else weight)
    return scores | calibration_scores(predicted[:, 1], by_truth)


def error_sums(truth: np.ndarray, predicted: np.ndarray, weight: Weight = None) -> np.ndarray:
    """The total weight, and then the totals of the squared and the absolute errors.

    For classes, they are of the log loss, the Brier score and the second class's probability.
    """
    if predicted.ndim == 1:
        errors = truth - predicted
        terms = [np.square(errors), np.abs(errors)]
    else:
        rows, errors = np.arange(len(truth)), predicted.astype(np.float64)
        log_loss = -np.log(errors[rows, truth].clip(LEAST_PROBABILITY, 1))
        errors[rows, truth] -= 1
        # Of two classes, it is usual to count only the positive one.
        brier = np.square(errors[:, 1:] if errors.shape[1] == 2 else errors).sum(axis=1)
        terms = [log_loss, brier, predicted[:, 1]]
    weight = np.ones(len(truth)) if weight is None else weight
    return np.array([weight.sum(), *((weight * term).sum() for term in terms)])


def regression_scores(sums: np.ndarray, variance: float) -> dict[str, float]:
    mse, mae = (sums[1:] / sums[0]).tolist()
    scores = {"mse": mse, "rmse": mse**0.5, "mae": mae}
    return {**scores, "r2": 1 - mse / variance} if variance else scores


def class_counts(truth: np.ndarray, predicted: np.ndarray, weight: Weight = None) -> np.ndarray:
    """The rows that have each class, that were given it, and both: [3, classes]."""
    choice, classes = predicted.argmax(axis=1), predicted.shape[1]
    kinds = truth, choice, np.where(choice == truth, truth, classes)
    counts = np.stack([np.bincount(labels, weight, classes + 1)[:classes] for labels in kinds])
    return counts if weight is None else counts.astype(np.float64)  # also if there are no rows


def ranked_classes(counts: np.ndarray) -> list[int]:
    """Those whose areas are averaged. With more than two classes, each stands against the rest."""
    present = np.flatnonzero(counts[0]).tolist()
    return [] if len(present) < 2 else [1] if counts.shape[1] == 2 else present


def classification_scores(
    counts: np.ndarray, sums: np.ndarray, areas: Iterable[tuple[float, float]]
) -> dict[str, float]:
    actual, chosen, hits = counts
    present, named = np.flatnonzero(actual), np.flatnonzero(actual + chosen)
    log_loss, brier, predicted_share = (sums[1:] / sums[0]).tolist()
    scores = {
        "accuracy": float(hits.sum() / actual.sum()),
        "balanced_accuracy": float(np.mean(hits[present] / actual[present])),
        "macro_f1": float(np.mean(2 * hits[named] / (actual + chosen)[named])),
        "log_loss": log_loss,
    }
    means = (float(np.mean(kind)) for kind in zip(*areas, strict=True))
    scores |= dict(zip(("auc", "pr_auc"), means, strict=False)) | {"brier": brier}
    if len(actual) == 2:
        scores["observed_share"] = float(actual[1] / actual.sum())
        scores["predicted_share"] = predicted_share
    return scores


def _areas(is_positive: np.ndarray, confidence: np.ndarray, weight: Weight) -> tuple[float, float]:
    """The areas under the ROC curve, where a tie counts half, and the precision-recall steps."""
    if weight is not None:
        values, place = np.unique(confidence, return_inverse=True)
        return histogram_areas(tally(is_positive, place, len(values), weight))
    # Sorting values is several times faster than finding their order.
    positives, negatives = np.sort(confidence[is_positive]), np.sort(confidence[~is_positive])
    below, up_to = (np.searchsorted(negatives, positives, side) for side in ("left", "right"))
    roc = (below.sum() + up_to.sum()) / (2 * len(positives) * len(negatives))
    # With each positive row's confidence as the threshold:
    true_alarms = len(positives) - np.searchsorted(positives, positives)
    precision = true_alarms / (true_alarms + len(negatives) - below)
    return float(roc), float(precision.mean())


def log_odds(probability: np.ndarray) -> np.ndarray:
    """Limited to `LARGEST_LOG_ODDS` either way, since a forest may say exactly 0 or 1."""
    with np.errstate(divide="ignore"):
        exact = np.log(probability) - np.log1p(-np.minimum(probability, 1))
    return exact.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)


def logistic(margin: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-margin))


def tally(is_positive: np.ndarray, place: np.ndarray, places: int, weight: Weight) -> np.ndarray:
    """The negative and the positive rows in each place: [2, places]."""
    return np.bincount(is_positive * places + place, weight, 2 * places).reshape(2, -1)


def score_bins(confidence: np.ndarray) -> np.ndarray:
    bins = (log_odds(confidence) + LARGEST_LOG_ODDS) * _BINS_PER_UNIT
    return bins.clip(0, SCORE_BINS - 1).astype(np.intp)


def score_histogram(
    is_positive: np.ndarray, confidence: np.ndarray, weight: Weight = None
) -> np.ndarray:
    """The negative and the positive rows, by their probability: [2, SCORE_BINS]."""
    return tally(is_positive, score_bins(confidence), SCORE_BINS, weight)


def histogram_areas(histogram: np.ndarray) -> tuple[float, float]:
    """The areas of `score`, if the rows in one bin count as a tie."""
    negatives, positives = histogram[:, histogram.any(axis=0)][:, ::-1].astype(np.float64)
    false_alarms, true_alarms = negatives.cumsum(), positives.cumsum()
    roc = negatives @ (true_alarms - positives / 2) / (false_alarms[-1] * true_alarms[-1])
    precision = true_alarms / (true_alarms + false_alarms)
    return float(roc), float(positives @ precision / true_alarms[-1])


def bin_probabilities(bins: np.ndarray) -> np.ndarray:
    """The probability in the middle of each of these bins of a `score_histogram`."""
    return logistic((bins + 0.5) / _BINS_PER_UNIT - LARGEST_LOG_ODDS)


def lower_edge(probability: float) -> float:
    """The least probability in the bin that has this one."""
    bins = score_bins(np.array([probability]))
    return float(bin_probabilities(bins - 0.5)[0]) if bins[0] else 0.0


def forecasts(truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For calibration: whether each row's forecast came true, and the probability given to it.

    The forecast is the second of two classes, and otherwise the most likely class.
    """
    named = np.ones_like(truth) if predicted.shape[1] == 2 else predicted.argmax(axis=1)
    return truth == named, predicted[np.arange(len(truth)), named]


def calibration_scores(probability: np.ndarray, by_truth: np.ndarray) -> dict[str, float]:
    """The slope of `calibration_line`, and the intercept of a line whose slope is held at 1.

    That is calibration-in-the-large, as in Van Calster et al. (2019). Ideally they are 1 and 0.
    by_truth: the weight of the negative and the positive rows with each probability, [2, values].
    """
    if not by_truth.any(axis=1).all():
        return {}
    line, margin = calibration_line(probability, by_truth), log_odds(probability)
    (intercept,) = _logistic_regression(np.ones((1, len(margin))), margin, by_truth, np.zeros(1))
    return ({"calibration_slope": line[1]} if line else {}) | {"calibration_intercept": intercept}


def calibration_line(probability: np.ndarray, by_truth: np.ndarray) -> tuple[float, float] | None:
    """The intercept and slope of a logistic regression of the truth on the log-odds (Cox 1958).

    There is none unless the two classes' probabilities overlap.
    """
    margin = log_odds(probability)
    negative, positive = (margin[weight > 0] for weight in by_truth)
    if not len(negative) or not len(positive):
        return None
    if negative.max() <= positive.min() or positive.max() <= negative.min():
        return None
    centre, width, totals = margin.mean(), np.ptp(margin), by_truth.sum(axis=1)
    inputs = np.stack([np.ones_like(margin), (margin - centre) / width])
    start = np.array([np.log(totals[1] / totals[0]), 0])
    intercept, slope = _logistic_regression(inputs, np.zeros(1), by_truth, start)
    return float(intercept - slope * centre / width), float(slope / width)


def _logistic_regression(
    inputs: np.ndarray, offset: np.ndarray, by_truth: np.ndarray, start: np.ndarray
) -> list[float]:
    """Newton's method, which halves a step until the loss falls. inputs: [terms, values]."""
    negatives, positives = by_truth / by_truth.sum()
    weight, best, least, step = negatives + positives, start, np.inf, np.zeros_like(start)
    for _ in range(_MOST_NEWTON_STEPS):
        margin = (best + step) @ inputs + offset
        softplus = np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin)))
        if (loss := weight @ softplus - positives @ margin) > least + 1e-14:
            step = step / 2
            continue
        best, least, fitted = best + step, loss, np.exp(margin - softplus)
        hessian = (inputs * (weight * fitted * np.exp(-softplus))) @ inputs.T
        gradient = inputs @ (positives - weight * fitted)
        step = np.linalg.solve(hessian + 1e-12 * np.diag(hessian.diagonal() + 1e-30), gradient)
        if np.abs(step).max() < 1e-7:
            return (best + step).tolist()
    return best.tolist()
