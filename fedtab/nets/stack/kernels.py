"""Compiled layers for a stack on a CPU. Each pass over a client's batch does several jobs.

Values are [clients, rows, columns]. `weights` and `gradients` are [clients, numbers], and a layer's
bias, or its scales and then its shifts, begin at `at`.
"""

import numpy as np

from fedtab.compiled import kernel

# Sums may be reordered, so that they are vectorised. Infinities and NaN still propagate.
FAST = {"reassoc", "contract", "nsz", "arcp"}
F1, F2, F3 = "f4[::1]", "f4[:, ::1]", "f4[:, :, ::1]"


@kernel(f"void({F3}, {F2}, i8, {F2}, {F2}, f4, f4, {F3}, {F2}, {F3})", fastmath=FAST)
def normalise(
    values: np.ndarray,
    weights: np.ndarray,
    at: int,
    running_mean: np.ndarray,
    running_variance: np.ndarray,
    momentum: float,
    eps: float,
    standard: np.ndarray,
    inverse: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set `out`, and for the way back the z-scores and the inverse of each column's deviation."""
    clients, rows, width = values.shape
    for c in range(clients):
        scale, shift, total = weights[c, at:], weights[c, at + width :], inverse[c]
        mean, count = out[c, rows - 1], np.float32(rows)  # that row is written last
        for j in range(width):
            mean[j] = total[j] = 0
        for b in range(rows):
            for j in range(width):
                mean[j] += values[c, b, j]
        for j in range(width):
            mean[j] /= count
            running_mean[c, j] += momentum * (mean[j] - running_mean[c, j])
        for b in range(rows):
            for j in range(width):
                centred = standard[c, b, j] = values[c, b, j] - mean[j]
                total[j] += centred * centred
        for j in range(width):
            unbiased = total[j] / np.float32(rows - 1)
            running_variance[c, j] += momentum * (unbiased - running_variance[c, j])
            total[j] = np.float32(1) / np.sqrt(total[j] / count + eps)
        for b in range(rows):
            for j in range(width):
                score = standard[c, b, j] = standard[c, b, j] * total[j]
                out[c, b, j] = score * scale[j] + shift[j]


@kernel(f"void({F3}, {F2}, i8, {F3}, {F2}, {F2}, {F3})", fastmath=FAST)
def normalise_backward(
    above: np.ndarray,
    weights: np.ndarray,
    at: int,
    standard: np.ndarray,
    inverse: np.ndarray,
    gradients: np.ndarray,
    below: np.ndarray,
) -> None:
    """From the gradient by the output, set those by the layer's weights and by its input."""
    clients, rows, width = above.shape
    for c in range(clients):
        scale, by_scale, by_shift = weights[c, at:], gradients[c, at:], gradients[c, at + width :]
        count = np.float32(rows)
        for j in range(width):
            by_scale[j] = by_shift[j] = 0
        for b in range(rows):
            for j in range(width):
                gradient = above[c, b, j]
                by_scale[j] += gradient * standard[c, b, j]
                by_shift[j] += gradient
        for b in range(rows):
            for j in range(width):
                explained = (by_shift[j] + by_scale[j] * standard[c, b, j]) / count
                below[c, b, j] = (above[c, b, j] - explained) * scale[j] * inverse[c, j]


@kernel(f"void({F3}, {F2}, i8, b1)", fastmath=FAST)
def add_bias(values: np.ndarray, weights: np.ndarray, at: int, has_relu: bool) -> None:
    clients, rows, width = values.shape
    for c in range(clients):
        bias = weights[c, at:]
        for b in range(rows):
            for j in range(width):
                value = values[c, b, j] + bias[j]
                values[c, b, j] = np.float32(0) if has_relu and value < 0 else value


@kernel(f"void({F3}, {F3}, {F2}, i8, b1)", fastmath=FAST)
def add_bias_backward(
    gradient: np.ndarray, values: np.ndarray, gradients: np.ndarray, at: int, has_relu: bool
) -> None:
    """Turn the gradient by the output into that by the product, and set that by the bias."""
    clients, rows, width = gradient.shape
    for c in range(clients):
        by_bias = gradients[c, at:]
        for j in range(width):
            by_bias[j] = 0
        for b in range(rows):
            if has_relu:
                for j in range(width):
                    gradient[c, b, j] *= np.float32(values[c, b, j] > 0)
            for j in range(width):
                by_bias[j] += gradient[c, b, j]
