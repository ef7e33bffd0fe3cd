"""A hint that lets kernels fetch scattered rows from memory before they need them.

It cannot change a result, so a cached kernel stays right if this file changes.
"""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba import types
from numba.extending import intrinsic

ROWS_AHEAD = 16


def _lower_prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """`prefetch(array, position)` starts loading `array.flat[position]` into the cache."""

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
