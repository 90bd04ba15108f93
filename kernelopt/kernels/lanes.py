"""Short vectors that compiled code holds in registers, which numba's own loops cannot do across iterations.

They are LLVM's portable vectors, which it splits over whatever registers the machine has. Those of a tile have
`BYTES` bytes each. Nothing here checks bounds.
"""

from math import factorial, log
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.polynomial import chebyshev, polynomial

from ..lowering import field
from .fused import LEAST_EXPONENTS

BYTES = 256
_DEGREES = {32: 6, 64: 11}  # at which a polynomial gives 2ˣ to within rounding, by the number of bits


class Lanes(types.Type):
    def __init__(self, dtype: Any, size: int = BYTES) -> None:
        self.dtype, self.count = dtype, 8 * size // dtype.bitwidth
        super().__init__(f"Lanes({dtype}, {size})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(field(context, builder, kind, array, "data"), [offset])


def call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    """An intrinsic of LLVM's, whose name ends in the type of its last argument."""
    vector = arguments[-1].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return call_named(builder, name, result, *arguments, **flags)


def call_named(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(result, [a.type for a in arguments]), name
    )
    return builder.call(function, arguments, **flags)


def filled(vector: Any, value: float) -> Any:
    return vector([value] * vector.count)


def repeated(builder: Any, value: Any, count: int) -> Any:
    blank = ir.VectorType(value.type, count)(ir.Undefined)
    first = builder.insert_element(blank, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(cgutils.int32_t, count)(None))


def summed(builder: Any, values: Any) -> Any:
    real = values.type.element
    return call(builder, "vector.reduce.fadd", real, real(-0.0), values, fastmath=["reassoc"])


def loading(array: Any, size: int) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(builder.bitcast(address(context, builder, array, *arguments), vector.as_pointer()), align=1)

    return Lanes(array.dtype, size)(array, types.intp), build


def storing(array: Any, size: int) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start, values = address(context, builder, array, *arguments[:2]), arguments[2]
        builder.store(values, builder.bitcast(start, values.type.as_pointer()), align=1)

    return types.void(array, types.intp, Lanes(array.dtype, size)), build


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The entries from `offset` places after the array's first."""
    return loading(array, BYTES)


@intrinsic
def store(_: Any, array: Any, offset: Any, values: Any) -> Any:
    return storing(array, BYTES)


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """The same value in every lane."""
    vector = Lanes(value)
    return vector(value), lambda context, builder, _, arguments: repeated(builder, arguments[0], vector.count)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call(builder, "fmuladd", arguments[0].type, *arguments)

    return a(a, a, a), build


@intrinsic
def add_distance(_: Any, a: Any, b: Any, c: Any) -> Any:
    """|a − b| + c."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(call(builder, "fabs", arguments[0].type, builder.fsub(*arguments[:2])), arguments[2])

    return a(a, a, a), build


@intrinsic
def dot(_: Any, a: Any, b: Any) -> Any:
    return a.dtype(a, a), lambda context, builder, _, arguments: summed(builder, builder.fmul(*arguments))


def _powers_of_two(degree: int) -> list[float]:
    """A polynomial for 2ˣ on [−½, ½]: Taylor's, plus a fit to the rest of the series at Chebyshev's points."""
    series, x = np.array([log(2) ** n / factorial(n) for n in range(30)]), chebyshev.chebpts1(degree) / 2
    rest = x**degree * polynomial.polyval(x, series[degree + 1 :])
    return [1.0, *(series[1 : degree + 1] + polynomial.polyfit(x, rest, degree - 1)).tolist()]


@intrinsic
def exp2(_: Any, exponents: Any) -> Any:
    """2ˣ for x clipped to [LEAST_EXPONENTS, 1], as 2ⁿ·polynomial(x − n) with n the nearest integer.

    float32 serves only training rows, whose x is neither NaN nor much above 0. There integer operations clip and
    scale, since they leave the multipliers free.
    """
    bits, info = exponents.dtype.bitwidth, np.finfo(exponents.dtype.name)
    coefficients = _powers_of_two(_DEGREES[bits])

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, vector = arguments[0], arguments[0].type
        whole, least = ir.VectorType(ir.IntType(bits), vector.count), filled(vector, LEAST_EXPONENTS[bits])
        if bits == 32:
            x = builder.bitcast(call(builder, "umin", whole, *(builder.bitcast(a, whole) for a in (x, least))), vector)
        else:
            for side, end in (("<", least), (">", filled(vector, 1))):
                x = builder.select(builder.fcmp_ordered(side, x, end), end, x)
        # Adding this leaves n in the last bits, plus the exponent's bias if 2ⁿ is to be a factor.
        rounder = filled(vector, 1.5 * 2**info.nmant + (info.maxexp - 1) * (bits == 64))
        rounded = builder.fadd(x, rounder)
        rest, total = builder.fsub(x, builder.fsub(rounded, rounder)), filled(vector, coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = call(builder, "fmuladd", vector, total, rest, filled(vector, coefficient))
        power = builder.shl(builder.bitcast(rounded, whole), filled(whole, int(info.nmant)))
        if bits == 32:
            return builder.bitcast(builder.add(builder.bitcast(total, whole), power), vector)
        return builder.fmul(total, builder.bitcast(power, vector))

    return exponents(exponents), build
