"""What the trees' compiled kernels need: prefetching, and sharing calls among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba import types
from numba.extending import intrinsic

ROWS_AHEAD = 16  # how early kernels `prefetch` scattered rows
_STEPS_PER_THREAD = 400_000  # with less work than this, waking a thread costs more than it saves


def _lower_prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """`prefetch(array, position)` starts loading `array.flat[position]` into the cache.

    It is only a hint, so a kernel that was cached before this changed stays right.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", fnty=ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        )
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # read, keep, data

    return types.void(array, types.int64), generate


prefetch: Any = intrinsic(_lower_prefetch)


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count)

    def share(self, work: Callable[[int, int], object], items: int, steps: int) -> None:
        """Call `work(first, stop)` on slices of range(items), which takes `steps` in all."""
        count = min(self.count, items, steps // _STEPS_PER_THREAD)
        if count <= 1:
            work(0, items)
            return
        own, *others = pairwise(items * part // count for part in range(count + 1))
        futures = [self._pool.submit(work, *bounds) for bounds in others]
        work(*own)
        for future in futures:
            future.result()

    def close(self) -> None:
        self._pool.shutdown()
