"""Vectors of float32 for numba kernels, whose compiler will not keep running sums in registers by itself.

A vector may have any number of lanes: LLVM splits it over the processor's registers. `lanes` is a constant,
or a tuple of that length, since a tuple's length is part of its type. Arrays must be contiguous, `at` counts
elements from their start whatever their shape, and nothing checks bounds. An address will do for an array of
float32, which lets one call reach any number of them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from .jit import jit

kernel = jit()
# For what only kernels call. It counts no references, since all threads would write to the same counts.
inner = jit(_nrt=False, forceinline=True, no_cpython_wrapper=True)
_INT, _FLOAT, _FUSED = ir.IntType(32), ir.FloatType(), ("contract",)


class _Vector(types.Type):
    def __init__(self, lanes: Any) -> None:
        self.lanes: int = len(lanes) if isinstance(lanes, types.BaseTuple) else lanes.literal_value
        super().__init__(f"float32x{self.lanes}")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


def _primitive(typer: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(typer)


def _element(array: Any) -> Any:
    return types.float32 if array == types.int64 else array.dtype


def _pointer(context: Any, builder: Any, signature: Any, values: Any, to: ir.Type) -> Any:
    """To element `values[1]` of the array `values[0]`."""
    if signature.args[0] == types.int64:
        data = builder.inttoptr(values[0], _FLOAT.as_pointer())
    elif signature.args[0].layout == "C":
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
    else:
        raise TypeError("vectors need a contiguous array")
    at = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [at]), to.as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: _Vector) -> Any:
    if isinstance(kind, _Vector):
        return value
    empty = ir.Constant(ir.VectorType(_FLOAT, vector.lanes), None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, types.float32), _INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT, vector.lanes), None))


@_primitive
def load(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    """numba has no float16, so an array of int16 stands for one."""
    vector, stored = _Vector(lanes), {types.float32: _FLOAT, types.int16: ir.HalfType()}[_element(array)]

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(stored, vector.lanes)
        loaded = builder.load(_pointer(context, builder, signature, values, kind), align=2, typ=kind)
        return builder.fpext(loaded, ir.VectorType(_FLOAT, vector.lanes))

    return vector(array, at, lanes), code


@_primitive
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values, values[2].type), align=4)

    return (types.void(array, at, vector), code) if _element(array) == types.float32 else None


@_primitive
def store_columns(typing: Any, array: Any, at: Any, stride: Any, vectors: Any) -> Any:
    """Stores a tuple of vectors as the columns of a matrix whose rows are `stride` elements apart."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, columns = _pointer(context, builder, signature, values, _FLOAT), values[3]
        for index in range(vectors.dtype.lanes):
            row: Any = ir.VectorType(_FLOAT, len(vectors))(None)
            for place, column in enumerate(cgutils.unpack_tuple(builder, columns)):
                row = builder.insert_element(row, builder.extract_element(column, _INT(index)), _INT(place))
            builder.store(row, builder.bitcast(pointer, row.type.as_pointer()), align=4)
            pointer = builder.gep(pointer, [values[2]])

    return (types.void(array, at, types.intp, vectors), code) if _element(array) == types.float32 else None


@_primitive
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Asks memory for an element that will be needed later. It may lie past the array's end."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, signature, values, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT(0), _INT(2), _INT(1)])  # to read, into the second cache, data

    return types.void(array, at), code


@_primitive
def full(typing: Any, value: Any, lanes: Any) -> Any:
    vector = _Vector(lanes)
    return vector(value, lanes), lambda context, builder, _, values: _spread(
        context, builder, values[0], value, vector
    )


@_primitive
def lane(typing: Any, vector: Any, index: Any) -> Any:
    return types.float32(vector, index), lambda context, builder, _, values: builder.extract_element(*values)


@_primitive
def any_above(typing: Any, vector: Any, bound: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", values[0], _spread(context, builder, values[1], bound, vector))
        bits = ir.IntType(vector.lanes)
        return builder.icmp_unsigned("!=", builder.bitcast(above, bits), bits(0))

    return types.boolean(vector, bound), code


def _across(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Folds a vector's lanes into one number, half onto half."""

    def fold(builder: Any, value: Any, lanes: int) -> Any:
        if lanes == 1:
            return builder.extract_element(value, _INT(0))
        half = lanes // 2
        low, high = (
            builder.shuffle_vector(value, value, ir.VectorType(_INT, half)([*range(first, first + half)]))
            for first in (0, half)
        )
        result = fold(builder, combine(builder, low, high), half)
        return (
            combine(builder, result, builder.extract_element(value, _INT(lanes - 1))) if lanes % 2 else result
        )

    def typer(typing: Any, vector: Any) -> Any:
        return types.float32(vector), lambda context, builder, _, values: fold(
            builder, values[0], vector.lanes
        )

    return _primitive(typer)


def _lanewise(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on two vectors, or on a vector and a number."""

    def typer(typing: Any, a: Any, b: Any) -> Any:
        vector = a if isinstance(a, _Vector) else b

        def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            both = (_spread(context, builder, *pair, vector) for pair in zip(values, (a, b), strict=True))
            return combine(builder, *both)

        return vector(a, b), code

    return _primitive(typer)


def _define(operators: list[Any], operation: Any) -> None:
    def choose(a: Any, b: Any) -> Any:
        def apply(a: Any, b: Any) -> Any:
            return operation(a, b)

        return apply if isinstance(a, _Vector) or isinstance(b, _Vector) else None

    for each in operators:
        overload(each)(choose)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    """`b` if either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _sum(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=_FUSED)


def _shifted_into_exponent(builder: Any, a: Any, b: Any) -> Any:
    """`a` · 2^n, where n is the whole number in the low bits of `b`."""
    whole = ir.VectorType(_INT, a.type.count)
    exponents = builder.shl(builder.bitcast(b, whole), whole([23] * whole.count))
    return builder.bitcast(builder.add(builder.bitcast(a, whole), exponents), a.type)


maximum, largest, total = _lanewise(_larger), _across(_larger), _across(_sum)
_times_power_of_two = _lanewise(_shifted_into_exponent)
_define([operator.add, operator.iadd], _lanewise(_sum))
_define([operator.sub], _lanewise(lambda builder, a, b: builder.fsub(a, b, flags=_FUSED)))
_define([operator.mul], _lanewise(lambda builder, a, b: builder.fmul(a, b, flags=_FUSED)))
_define([operator.truediv], _lanewise(lambda builder, a, b: builder.fdiv(a, b)))


@inner
def exp(x: Any) -> Any:
    """For x ≤ 80. Below -80, and for NaN, it gives exp(-80), which keeps clear of denormals."""
    x = maximum(x, -80.0)
    rounded = x * 1.4426950408889634 + 12_582_912.0  # adding 1.5 · 2^23 leaves a whole number in the low bits
    whole = rounded - 12_582_912.0
    rest = x - whole * 0.693359375 + whole * 2.12194440e-4  # log 2 in two parts
    series = ((((rest * (1 / 720) + 1 / 120) * rest + 1 / 24) * rest + 1 / 6) * rest + 0.5) * rest + 1.0
    return _times_power_of_two(series * rest + 1.0, rounded)
