"""Machine instructions for which numba has no operator."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

CACHE_LINE = 64  # bytes


def _define_upper_product(_: Any, left: Any, right: Any) -> tuple[Any, Any]:
    """The upper 64 bits of the product of two words."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(word, wide) for word in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return numba.uint64(numba.uint64, numba.uint64), generate


def _define_copy_bytes(_: Any, source: Any, target: Any, count: Any) -> tuple[Any, Any]:
    """Copy the first bytes of one contiguous array to another. A loop would take them one by one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        origin, destination = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[:2], arguments[:2], strict=True)
        )
        cgutils.raw_memcpy(builder, destination, origin, arguments[2], 1)

    return numba.void(source, target, numba.intp), generate


def _define_fetch(_: Any, record: Any, offset: Any) -> tuple[Any, Any]:
    """A hint about the memory ``offset`` bytes into a record. It has no effect on any result."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address = builder.gep(builder.bitcast(arguments[0], cgutils.voidptr_t), [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_reading, keep_near, is_data = map(cgutils.int32_t, (0, 3, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, keep_near, is_data])

    return numba.void(record, numba.intp), generate


leading_zeros: Any = numbers.leading_zeros
upper_product: Any = intrinsic(_define_upper_product)
copy_bytes: Any = intrinsic(_define_copy_bytes)
fetch: Any = intrinsic(_define_fetch)
