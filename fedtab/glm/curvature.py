"""Server code: the two ways to use the summed Hessian H in (H + diag(penalty)) x = b.

Vectors and penalties have the parameters' shape, [outputs, inputs].
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fedtab.errors import DivergedError

JITTER = 1e-13  # keeps a singular system solvable; the Hessian's diagonal is of the order of 1
COLLINEAR = 1e-10  # an input repeats others if they leave less than this share of its squares
MOST_PRODUCTS = 50
RESIDUAL = 0.03  # of the first one, at which conjugate gradients stop


def symmetric(upper_triangle: np.ndarray, size: int) -> np.ndarray:
    matrix, is_upper = np.empty((size, size)), np.tri(size, dtype=bool).T
    matrix[is_upper] = matrix.T[is_upper] = upper_triangle
    return matrix


class WholeHessian:
    """An infinite penalty holds its parameter where it is."""

    solves_per_round = 4  # each costs no message, so a round can refine the penalty several times

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self._penalty, self._inverse = matrix, np.empty(0), np.empty(0)

    def inverse(self, penalty: np.ndarray) -> np.ndarray:
        if not np.array_equal(penalty, self._penalty):
            is_free = np.isfinite(penalty.ravel())
            free = np.ix_(is_free, is_free)
            system = self.matrix[free] + np.diag(penalty.ravel()[is_free] + JITTER)
            self._penalty, self._inverse = penalty, np.zeros_like(self.matrix)
            try:
                self._inverse[free] = np.linalg.inv(system)
            except np.linalg.LinAlgError as error:
                raise DivergedError("the Hessian is singular") from error
        return self._inverse

    def solve(self, penalty: np.ndarray, vector: np.ndarray) -> np.ndarray:
        return (self.inverse(penalty) @ vector.ravel()).reshape(vector.shape)

    def degrees_of_freedom(self, penalty: np.ndarray) -> np.ndarray:
        """How far the rows, and not the penalty, decide each parameter: from 0 to 1."""
        return (self.inverse(penalty) * self.matrix).sum(axis=1).reshape(penalty.shape)


@dataclass(frozen=True)
class HessianProducts:
    """For many parameters: conjugate gradients, with a round trip for each product with H.

    probe: random signs, for Hutchinson's estimate of a matrix's diagonal.
    """

    diagonal: np.ndarray
    multiply: Callable[[np.ndarray], np.ndarray]
    probe: np.ndarray
    solves_per_round = 1

    def solve(self, penalty: np.ndarray, vector: np.ndarray) -> np.ndarray:
        penalty = penalty + JITTER
        solution, residual = np.zeros_like(vector), vector.copy()
        direction = residual / (self.diagonal + penalty)
        first = size = np.vdot(residual, direction)
        for _ in range(MOST_PRODUCTS):
            if size <= RESIDUAL**2 * first:
                break
            product = self.multiply(direction) + penalty * direction
            if (bend := np.vdot(direction, product)) <= 0:
                break
            solution += size / bend * direction
            residual -= size / bend * product
            preconditioned = residual / (self.diagonal + penalty)
            size, previous = np.vdot(residual, preconditioned), size
            direction = preconditioned + size / previous * direction
        return solution

    def degrees_of_freedom(self, penalty: np.ndarray) -> np.ndarray:
        """Noisy for one parameter, but close for the sum over many."""
        # Signs of this size make the matrix whose diagonal is estimated symmetric in effect.
        size = 1 / np.sqrt(self.diagonal + penalty + JITTER)
        return self.probe / size * self.solve(penalty, self.multiply(self.probe * size))


def repeated_inputs(gram: np.ndarray) -> dict[int, list[int]]:
    """The inputs that are linear combinations of earlier ones, and those earlier ones.

    It is a Cholesky factorisation that skips each input whose pivot vanishes.
    """
    factor, kept, repeated = np.zeros_like(gram), [], []
    for index in range(len(gram)):
        rest = gram[index:, index] - factor[index:, :index] @ factor[index, :index]
        if rest[0] > COLLINEAR * gram[index, index]:
            factor[index:, index] = rest / np.sqrt(rest[0])
            kept.append(index)
        else:
            repeated.append(index)
    if not repeated:
        return {}
    shares = np.linalg.solve(gram[np.ix_(kept, kept)], gram[np.ix_(kept, repeated)]).T
    sources = (np.array(kept, np.int64)[np.abs(own) > 1e-4].tolist() for own in shares)
    return dict(zip(repeated, sources, strict=True))
