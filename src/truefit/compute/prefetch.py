"""Ask the processor for memory before compiled code needs it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from truefit.compute.compile import intrinsic

_READ, _KEEP, _DATA = 0, 3, 1  # the arguments of LLVM's instruction


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """The cache line of a contiguous array's element. It is harmless past the array's end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (_READ, _KEEP, _DATA))])
        return context.get_dummy_value()

    return types.none(array, at), emit
