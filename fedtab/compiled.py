"""Compiling kernels with numba."""

import fcntl
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

# For functions that only kernels call. They must lie in the kernel's own file, because numba
# checks no other file before it trusts its cache.
_HELPER_OPTIONS: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
helper = numba.njit(**_OPTIONS, **_HELPER_OPTIONS)


def kernel(signature: str, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function on import, so that no timed round does, or load it from the cache."""

    def compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
        with _hidden("scipy.linalg"):
            try:
                return _compile_with_cache(function, signature, options)
            except (RuntimeError, OSError):  # no folder is writable, or the disk is full
                return numba.njit(signature, **_OPTIONS, **options)(function)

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


def _compile_with_cache(
    function: Callable[..., Any], signature: str, options: dict[str, Any]
) -> Callable[..., Any]:
    dispatcher: Any = numba.njit(cache=True, **_OPTIONS, **options)(function)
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
