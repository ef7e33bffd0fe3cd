"""Compiling kernels with numba, and sharing large calls among a job's threads."""

import fcntl
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba import types
from numba.extending import intrinsic

ROWS_AHEAD = 16  # how early kernels `prefetch` scattered rows
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_STEPS_PER_THREAD = 400_000  # with less work than this, waking a thread costs more than it saves

# For functions that only kernels call. They must lie in the kernel's own file, because numba
# checks no other file before it trusts its cache.
_HELPER_OPTIONS: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
helper = numba.njit(**_OPTIONS, **_HELPER_OPTIONS)


def kernel(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function on import, so that no timed round does, or load it from the cache."""

    def compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
        with _hidden("scipy.linalg"):
            try:
                return _compile_with_cache(function, signature)
            except (RuntimeError, OSError):  # no folder is writable, or the disk is full
                return numba.njit(signature, **_OPTIONS)(function)

    return compile_function


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """numba's first use looks for SciPy's BLAS, a slow import that no kernel of ours needs."""
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules.get(module) is None:
            sys.modules.pop(module, None)


def _compile_with_cache(function: Callable[..., Any], signature: str) -> Callable[..., Any]:
    dispatcher: Any = numba.njit(cache=True, **_OPTIONS)(function)
    # numba replaces its index and its data file one after the other, so jobs on different
    # processors could mix them up. Taking turns also lets one job compile for all.
    with (Path(dispatcher.stats.cache_path) / "kernels.lock").open("a") as lock:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            dispatcher.compile(signature)
        except Exception:  # a damaged cache file can raise nearly anything
            dispatcher.recompile()  # empties the cache's index
            dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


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
