"""A cache line of numbers as one vector, for compiled loops that stream through stored kernel values.

numba vectorizes neither an argmax nor a loop that prefetches. Each operation is given with the NumPy code that it
stands for, which runs if numba is switched off. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from ..compiled import standing_for
from . import lanes
from .lanes import Lanes

LINE = 64  # bytes
_AHEAD = 4096  # bytes: what memory delivers in the time that it takes to answer


def _slice(array: Any, offset: int) -> Any:
    return array.reshape(-1)[offset : offset + LINE // max(array.itemsize, 4)]


@standing_for(lambda array: LINE // array.itemsize)
def per_line(_: Any, array: Any) -> Any:
    """The number of entries in a line, as a constant."""
    return types.int64(array), lambda *_: ir.IntType(64)(Lanes(array.dtype, LINE).count)


@standing_for(_slice)
def line(_: Any, array: Any, offset: Any) -> Any:
    """The entries from `offset` places after the array's first."""
    return lanes.loading(array, LINE)


@standing_for(lambda array, offset, values: np.copyto(_slice(array, offset), values))
def put(_: Any, array: Any, offset: Any, values: Any) -> Any:
    return lanes.storing(array, LINE)


@standing_for(_slice)
def streamed(_: Any, array: Any, offset: Any) -> Any:
    """`line`, which also asks for a later one, so that the loop computes while it waits for memory.

    Integers of 16 bits come as a line of float32.
    """
    widens = array.dtype == types.uint16
    narrow, load = lanes.loading(array, LINE // 2 if widens else LINE)
    result = Lanes(types.float32, LINE)(*narrow.args) if widens else narrow

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        here = builder.bitcast(lanes.address(context, builder, array, *arguments), cgutils.voidptr_t)
        operands = [builder.gep(here, [cgutils.int32_t(_AHEAD)]), *map(cgutils.int32_t, (0, 2, 1))]  # to read, into L2
        lanes.call_named(builder, "llvm.prefetch.p0", ir.VoidType(), *operands)
        values = load(context, builder, narrow, arguments)
        return builder.uitofp(values, context.get_value_type(result.return_type)) if widens else values

    return result, build


def _define_arithmetic(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Between two vectors, or a vector and a number."""

    def result(a: Any, b: Any) -> Any:
        return a if isinstance(a, Lanes) else b if isinstance(b, Lanes) else None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = signature.return_type
        operands = [
            value
            if kind == vector
            else lanes.repeated(builder, context.cast(builder, value, kind, vector.dtype), vector.count)
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return getattr(builder, instruction)(*operands, flags=["contract"])

    type_callable(operation)(lambda _: result)
    for kinds in ((Lanes, Lanes), (Lanes, types.Float), (types.Float, Lanes)):
        lower_builtin(operation, *kinds)(build)


for _operation, _name in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _define_arithmetic(_operation, _name)


@standing_for(np.abs)
def sizes(_: Any, values: Any) -> Any:
    return values(values), lambda context, builder, _, arguments: lanes.call(
        builder, "fabs", arguments[0].type, *arguments
    )


@standing_for(np.sum)
def total(_: Any, values: Any) -> Any:
    return values.dtype(values), lambda context, builder, _, arguments: lanes.summed(builder, *arguments)


@standing_for(lambda array: 0)
def zeros(_: Any, array: Any) -> Any:
    """Of this array's type."""
    vector = Lanes(array.dtype, LINE)
    return vector(array), lambda context, *_: lanes.filled(context.get_value_type(vector), 0)


# The leaders of a scan are each lane's largest value so far, and the offset at which it was seen, in a float's bits.


@standing_for(lambda array: (-np.inf, 0))
def no_leaders(_: Any, array: Any) -> Any:
    """For values of this array's type."""
    vector = Lanes(array.dtype, LINE)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = [lanes.filled(context.get_value_type(vector), value) for value in (-np.inf, 0)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(vector, 2)(array), build


@standing_for(lambda leaders, values, at: max(leaders, (values.max(), at + values.argmax()), key=lambda pair: pair[0]))
def challenge(_: Any, leaders: Any, values: Any, offset: Any) -> Any:
    """The leaders after the `values` at `offset`. A NaN never leads."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (best, places), new = cgutils.unpack_tuple(builder, arguments[0]), arguments[1]
        here = builder.bitcast(builder.trunc(arguments[2], ir.IntType(values.dtype.bitwidth)), new.type.element)
        wins = builder.fcmp_ordered(">", new, best)
        parts = (
            builder.select(wins, new, best),
            builder.select(wins, lanes.repeated(builder, here, values.count), places),
        )
        return context.make_tuple(builder, leaders, parts)

    return leaders(leaders, values, types.int64), build


@standing_for(tuple)
def winner(_: Any, leaders: Any) -> Any:
    """The largest value of the scan, and its index."""
    vector = leaders.dtype

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (best, places), whole = cgutils.unpack_tuple(builder, arguments[0]), ir.IntType(64)
        top = lanes.call(builder, "vector.reduce.fmax", best.type.element, best, fastmath=["nnan", "nsz"])
        ties = builder.fcmp_ordered("==", best, lanes.repeated(builder, top, vector.count))
        lane = builder.cttz(builder.zext(builder.bitcast(ties, ir.IntType(vector.count)), whole), cgutils.true_bit)
        offset = builder.bitcast(builder.extract_element(places, lane), ir.IntType(vector.dtype.bitwidth))
        return context.make_tuple(builder, signature.return_type, [top, builder.add(builder.zext(offset, whole), lane)])

    return types.Tuple([vector.dtype, types.int64])(leaders), build
