"""Scores of predictions on test rows."""

import numpy as np


def score(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Score probabilities [rows, classes] or values [rows]. An undefined score is left out."""
    if predicted.ndim == 1:
        mse = float(np.mean((truth - predicted) ** 2))
        return {"mse": mse, "r2": 1 - mse / float(truth.var())} if np.ptp(truth) else {"mse": mse}
    scores = {"accuracy": float(np.mean(predicted.argmax(axis=1) == truth))}
    present = np.unique(truth)
    if len(present) > 1:
        # With more than two classes: each against the rest, averaged over those in the test rows.
        labels = [1] if predicted.shape[1] == 2 else present
        scores["auc"] = float(np.mean([_auc(truth == k, predicted[:, k]) for k in labels]))
    return scores


def _auc(is_positive: np.ndarray, confidence: np.ndarray) -> float:
    """The chance that a positive row outranks a negative one; a tie counts half."""
    positives, negatives = confidence[is_positive], np.sort(confidence[~is_positive])
    outranked = sum(np.searchsorted(negatives, positives, side).sum() for side in ("left", "right"))
    return float(outranked / (2 * len(positives) * len(negatives)))
