"""Products of stacks of small matrices, in fixed buffers."""

import numpy as np
import torch
from torch import Tensor

# With AVX-512, OpenBLAS has faster kernels for products of at most this many multiplications.
_SMALL = 100**3 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 0
_FEWEST_ROWS = 8  # of a piece, to which these kernels' blocks of rows are suited


class Product:
    """When called, multiplies two stacks of matrices into a third.

    On one CPU thread NumPy does it, in the same memory: its OpenBLAS has kernels for small
    matrices that are up to twice as fast as torch's.
    """

    def __init__(self, left: Tensor, right: Tensor, out: Tensor) -> None:
        self._tensors = (left, right, out)
        is_serial = left.is_cpu and torch.get_num_threads() == 1
        self._pieces = _pieces(left.numpy(), right.numpy(), out.numpy()) if is_serial else []

    def __call__(self) -> None:
        for piece in self._pieces:
            np.matmul(*piece)
        if not self._pieces:
            left, right, out = self._tensors
            if out.dim() == 3:
                torch.bmm(left, right, out=out)
            else:
                out.copy_(left @ right)


def _pieces(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """The same product as several, each on few enough rows of `left` to count as small."""
    *stack, rows, _ = left.shape
    most = _SMALL // (right.shape[-2] * right.shape[-1])
    is_transposed = right.strides[-1] != right.itemsize  # the small kernels are no faster then
    if is_transposed or not _FEWEST_ROWS <= most < rows:
        return [(left, right, out)]
    size = 1 << most.bit_length() - 1
    whole = rows - rows % size
    lefts, outs = (a[..., :whole, :].reshape(*stack, -1, size, a.shape[-1]) for a in (left, out))
    rest = [(left[..., whole:, :], right, out[..., whole:, :])] if whole < rows else []
    return [(lefts, right[..., None, :, :], outs), *rest]
