"""Compiled parts of TabNet's training step. The conventions are those of `stack/kernels.py`.

A sparsemax mask picks a few columns of a row, and gradients flow through those alone. So masks are
held as lists: in decision step s, row b of client c has the entries from `starts[s, c, b]` up to
`starts[s, c, b + 1]` of `chosen[s, c]` (columns), `shares[s, c]` (their mask values) and
`by_shares[s, c]` (gradients). Column j has the inputs `members[bounds[j] : bounds[j + 1]]`, each of
which gets the part `parts[j]` of its mask value.
"""

import numpy as np

from fedtab.compiled import kernel
from fedtab.nets.stack.kernels import F1, F2, F3, FAST

_I1, _I3 = "u4[::1]", "u4[:, :, ::1]"
_MASKS, _COLUMNS = f"{_I3}, {_I3}, {F3}", f"{_I1}, {_I1}, {F1}"
_EPSILON = 1e-15  # in the logarithm of a mask's entropy, as in the library


@kernel(f"void({F3}, {F3}, {F3}, f4, {F3})", fastmath=FAST)
def gate(
    values: np.ndarray, sigmoids: np.ndarray, skipped: np.ndarray, factor: float, out: np.ndarray
) -> None:
    """Gate the first half of the values by the second, add `skipped` and scale the sum."""
    clients, rows, width = out.shape
    for c in range(clients):
        for b in range(rows):
            gates = sigmoids[c, b, width:]
            for j in range(width):
                out[c, b, j] = (values[c, b, j] * gates[j] + skipped[c, b, j]) * factor


@kernel(f"void({F3}, {F3}, {F3}, f4, {F3})", fastmath=FAST)
def gate_backward(
    above: np.ndarray, values: np.ndarray, sigmoids: np.ndarray, factor: float, below: np.ndarray
) -> None:
    """It leaves in `above` the gradient by what was skipped."""
    clients, rows, width = above.shape
    for c in range(clients):
        for b in range(rows):
            gates, by_gates = sigmoids[c, b, width:], below[c, b, width:]
            for j in range(width):
                gradient = above[c, b, j] = above[c, b, j] * factor
                below[c, b, j] = gradient * gates[j]
            for j in range(width):
                by_gates[j] = below[c, b, j] * values[c, b, j] * (np.float32(1) - gates[j])


# Only without NaN is a maximum vectorised. With one, the masks are arbitrary but within their
# bounds, and the running statistics show the divergence.
@kernel(
    f"void({F3}, {F2}, i8, {F2}, {F2}, f4, f4, {F2}, i8, f4, {_MASKS}, {F2})",
    fastmath=FAST | {"nnan"},
)
def attend(
    scores: np.ndarray,
    weights: np.ndarray,
    at: int,
    running_mean: np.ndarray,
    running_variance: np.ndarray,
    momentum: float,
    eps: float,
    inverse: np.ndarray,
    step: int,
    gamma: float,
    starts: np.ndarray,
    chosen: np.ndarray,
    shares: np.ndarray,
    room: np.ndarray,
) -> None:
    """Normalise the scores, multiply them by the prior, and list each row's sparsemax.

    scores: centred, and followed by one more row that holds the means.
    """
    clients, rows, width = scores.shape[0], scores.shape[1] - 1, scores.shape[2]
    logits, factors, offsets = room[0], room[1], room[2]
    unused = np.float32(1)  # the prior of a column that no step has chosen
    for _ in range(step):
        unused *= gamma
    for c in range(clients):
        scale, shift, total = weights[c, at:], weights[c, at + width :], inverse[c]
        columns, values = chosen[step, c], shares[step, c]
        for j in range(width):
            total[j] = 0
        for b in range(rows):
            for j in range(width):
                total[j] += scores[c, b, j] * scores[c, b, j]
        for j in range(width):
            running_mean[c, j] += momentum * (scores[c, rows, j] - running_mean[c, j])
            unbiased = total[j] / np.float32(rows - 1)
            running_variance[c, j] += momentum * (unbiased - running_variance[c, j])
        for j in range(width):
            total[j] = np.float32(1) / np.sqrt(total[j] / np.float32(rows) + eps)
            factors[j], offsets[j] = total[j] * scale[j] * unused, shift[j] * unused
        first = starts[step, c, 0] = np.uint64(0)
        for b in range(rows):
            for j in range(width):
                logits[j] = scores[c, b, j] * factors[j] + offsets[j]
            for earlier in range(step):
                for e in range(starts[earlier, c, b], starts[earlier, c, b + 1]):
                    logits[chosen[earlier, c, e]] *= (gamma - shares[earlier, c, e]) / gamma
            # No column that is 1 or more below the best can be chosen.
            top, stop = logits[0], first
            for j in range(width):
                top = max(top, logits[j])
            for j in range(width):  # without a branch, which could not be predicted
                columns[stop] = j
                stop += np.uint64(logits[j] >= top - np.float32(1))
            # Michelot's method: raise the threshold until it drops no more of them.
            threshold, is_first = np.float32(-1), True
            while True:
                before, stop, mass = stop, first, np.float32(-1)
                for e in range(first, before):
                    column = columns[stop] = columns[e]
                    below_top = logits[column] - top
                    stays = below_top > threshold
                    mass += below_top * np.float32(stays)
                    stop += np.uint64(stays)
                threshold = mass / np.float32(stop - first)
                if stop == before and not is_first:
                    break
                is_first = False
            for e in range(first, stop):
                values[e] = max(logits[columns[e]] - top - threshold, np.float32(0))
            first = starts[step, c, b + 1] = stop


@kernel(f"void({F3}, {F2}, i8, i8, {_MASKS}, {_COLUMNS}, {F3})", fastmath=FAST)
def masked_product(
    inputs: np.ndarray,
    weights: np.ndarray,
    at: int,
    step: int,
    starts: np.ndarray,
    chosen: np.ndarray,
    shares: np.ndarray,
    bounds: np.ndarray,
    members: np.ndarray,
    parts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Multiply the masked inputs by the matrix that begins at `at`."""
    clients, rows, width = out.shape
    for c in range(clients):
        for b in range(rows):
            for o in range(width):
                out[c, b, o] = 0
            for e in range(starts[step, c, b], starts[step, c, b + 1]):
                j = chosen[step, c, e]
                for m in range(bounds[j], bounds[j + 1]):
                    i = members[m]
                    masked = inputs[c, b, i] * shares[step, c, e] * parts[j]
                    matrix = weights[c, at + i * width :]
                    for o in range(width):
                        out[c, b, o] += masked * matrix[o]


@kernel(
    f"void({F3}, {F3}, {F3}, {F2}, i8, i8, i8, {_MASKS}, {_COLUMNS}, {F2}, {F3})", fastmath=FAST
)
def masked_product_backward(
    above: np.ndarray,
    inputs: np.ndarray,
    standard: np.ndarray,
    weights: np.ndarray,
    at: int,
    norm_at: int,
    step: int,
    starts: np.ndarray,
    chosen: np.ndarray,
    shares: np.ndarray,
    bounds: np.ndarray,
    members: np.ndarray,
    parts: np.ndarray,
    gradients: np.ndarray,
    by_shares: np.ndarray,
) -> None:
    """Add to the gradients by the matrix, by the inputs' BatchNorm and by the masks."""
    clients, rows, width = above.shape
    for c in range(clients):
        by_scale, by_shift = gradients[c, norm_at:], gradients[c, norm_at + inputs.shape[2] :]
        for b in range(rows):
            for e in range(starts[step, c, b], starts[step, c, b + 1]):
                j = chosen[step, c, e]
                share = shares[step, c, e] * parts[j]
                for m in range(bounds[j], bounds[j + 1]):
                    i = members[m]
                    matrix, by_matrix = weights[c, at + i * width :], gradients[c, at + i * width :]
                    masked, by_masked = inputs[c, b, i] * share, np.float32(0)
                    for o in range(width):
                        by_masked += above[c, b, o] * matrix[o]
                    for o in range(width):
                        by_matrix[o] += above[c, b, o] * masked
                    by_shares[step, c, e] += by_masked * inputs[c, b, i] * parts[j]
                    by_scale[i] += by_masked * share * standard[c, b, i]
                    by_shift[i] += by_masked * share


@kernel(f"void({F3}, {F2}, i8, i8, {F2})", fastmath=FAST)
def whole_product_backward(
    by_standard: np.ndarray, weights: np.ndarray, at: int, norm_at: int, gradients: np.ndarray
) -> None:
    """The same for the unmasked inputs, given the z-scores' product with the gradient above.

    That gradient comes out of a BatchNorm and sums to 0 over rows, so the shifts play no part.
    """
    clients, inputs, width = by_standard.shape
    for c in range(clients):
        for i in range(inputs):
            matrix, by_matrix = weights[c, at + i * width :], gradients[c, at + i * width :]
            scale, by_scale = weights[c, norm_at + i], np.float32(0)
            for o in range(width):
                by_scale += by_standard[c, i, o] * matrix[o]
            for o in range(width):
                by_matrix[o] += by_standard[c, i, o] * scale
            gradients[c, norm_at + i] += by_scale


@kernel(
    f"void({F3}, {F3}, {F2}, i8, i8, {F2}, i8, f4, f4, {_MASKS}, {F3}, {F2}, {F3}, {F3}, {F3})",
    fastmath=FAST,
)
def attend_backward(
    centred: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    at: int,
    norm_at: int,
    inverse: np.ndarray,
    step: int,
    gamma: float,
    by_entropy: float,
    starts: np.ndarray,
    chosen: np.ndarray,
    shares: np.ndarray,
    by_shares: np.ndarray,
    gradients: np.ndarray,
    below: np.ndarray,
    through_variance: np.ndarray,
    room: np.ndarray,
) -> None:
    """Go back through a step's sparsemax, prior, BatchNorm and matrix, along the chosen columns.

    centred: the matrix's inputs. below: gets the gradient by them, without the variances' part.
    through_variance: gets the matrix, each column times the gradient by its score per unit of that
        score. The caller forms the variances' part from it.
    room: [2, steps, columns] of zeros, and left so.
    """
    clients, rows, features = below.shape
    width, masks, by_masks = scores.shape[2], room[0], room[1]
    for c in range(clients):
        scale, shift = weights[c, norm_at:], weights[c, norm_at + width :]
        by_scale, by_shift = gradients[c, norm_at:], gradients[c, norm_at + width :]
        matrix, by_matrix = weights[c, at:], gradients[c, at:]
        for b in range(rows):
            first, stop, mean = starts[step, c, b], starts[step, c, b + 1], np.float32(0)
            for e in range(first, stop):
                share = shares[step, c, e] + np.float32(_EPSILON)
                by_shares[step, c, e] += by_entropy * (np.log(share) + shares[step, c, e] / share)
                mean += by_shares[step, c, e] / np.float32(stop - first)
            for earlier in range(step):
                for e in range(starts[earlier, c, b], starts[earlier, c, b + 1]):
                    masks[earlier, chosen[earlier, c, e]] = shares[earlier, c, e]
            for k in range(features):
                below[c, b, k] = 0
            for e in range(first, stop):
                j, by_logit = chosen[step, c, e], by_shares[step, c, e] - mean
                by_shares[step, c, e] = 0
                score = scores[c, b, j] * inverse[c, j]
                # The prior is a product with a factor for each earlier mask.
                by_normalised = by_logit
                for earlier in range(step):
                    by_normalised *= gamma - masks[earlier, j]
                    if masks[earlier, j] > 0:
                        by_factor = by_logit * (score * scale[j] + shift[j])
                        for other in range(step):
                            if other != earlier:
                                by_factor *= gamma - masks[other, j]
                        by_masks[earlier, j] = -by_factor
                by_scale[j] += by_normalised * score
                by_shift[j] += by_normalised
                by_score = by_normalised * scale[j] * inverse[c, j]
                for k in range(features):
                    by_matrix[k * width + j] += by_score * centred[c, b, k]
                    below[c, b, k] += by_score * matrix[k * width + j]
            for earlier in range(step):
                for e in range(starts[earlier, c, b], starts[earlier, c, b + 1]):
                    j = chosen[earlier, c, e]
                    by_shares[earlier, c, e] += by_masks[earlier, j]
                    masks[earlier, j] = by_masks[earlier, j] = 0
        for k in range(features):
            row, mean = weights[c, at + k * width :], np.float32(0)
            for j in range(width):
                slope = by_scale[j] * scale[j] * inverse[c, j] * inverse[c, j]
                through_variance[c, k, j] = -row[j] * slope / np.float32(rows)
            for b in range(rows):
                mean += below[c, b, k] / np.float32(rows)
            for b in range(rows):
                below[c, b, k] -= mean
