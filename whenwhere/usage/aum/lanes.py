"""Vectors of `WIDTH` floats that a kernel keeps in registers, with + − × ÷ and a few functions.

Numba vectorises only loops over memory, which for a dozen numbers spend most of their time on
starting and ending. LLVM turns these vectors into whatever instructions the processor has, and
the results are the same on all of them. The functions exist only inside kernels.
"""

# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
# ruff: noqa: ANN001, ANN201, ANN202

import operator
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)
# Callers leave out the first argument, which mypy cannot follow.
_intrinsic: Any = extending.intrinsic


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _spread(builder, value):
    """Emits a vector with a number in every lane. A value that is a vector stays as it is."""
    if isinstance(value.type, ir.VectorType):
        return value
    blank = ir.VectorType(value.type, WIDTH)(None)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, _INDICES(None))


def _operand(kind):
    """Returns the Numba type that an operand is cast to: a vector, or else a float."""
    return _LANES if kind == _LANES else types.float64


def _define(operation, instruction):
    """Makes a Python operator compile to an LLVM instruction if either operand is a vector."""

    @type_callable(operation)
    def _(context):
        return lambda a, b: _LANES(_operand(a), _operand(b)) if _LANES in (a, b) else None

    def emit(context, builder, signature, values):
        return getattr(builder, instruction)(*(_spread(builder, value) for value in values))

    for kinds in ((_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)):
        lower_builtin(operation, *kinds)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@_intrinsic
def unchecked(typing, arrays):
    """Returns a named tuple with its arrays as pointers, without length or negative indices."""
    if any(isinstance(kind, types.Array) and kind.layout != "C" for kind in arrays):
        return None
    kinds = [types.CPointer(k.dtype) if isinstance(k, types.Array) else k for k in arrays]

    def emit(context, builder, signature, values):
        fields = [builder.extract_value(values[0], at) for at in range(len(kinds))]
        for at, kind in enumerate(arrays):
            if isinstance(kind, types.Array):
                fields[at] = context.make_array(kind)(context, builder, fields[at]).data
        return context.make_tuple(builder, signature.return_type, fields)

    return types.BaseTuple.from_types(kinds, arrays.instance_class)(arrays), emit


@_intrinsic
def no_unrolling(typing):
    """Keeps the calling function's loops as written. Unrolled, a loop of a few turns is slower."""

    def emit(context, builder, signature, values):
        builder.function.attributes.add("optsize")

    return types.none(), emit


@_intrinsic
def load(typing, pointer, start):
    """Returns the `WIDTH` floats from `pointer[start]` on, as a vector."""

    def emit(context, builder, signature, values):
        address = builder.bitcast(builder.gep(values[0], [values[1]]), _VECTOR.as_pointer())
        return builder.load(address, align=8)

    return _LANES(pointer, types.int64), emit


@_intrinsic
def store(typing, pointer, start, vector):
    """Writes a vector from `pointer[start]` on. A single number is written to every lane."""

    def emit(context, builder, signature, values):
        spread = _spread(builder, values[2])
        address = builder.bitcast(builder.gep(values[0], [values[1]]), spread.type.as_pointer())
        builder.store(spread, address, align=8)

    return types.none(pointer, types.int64, _LANES if vector == _LANES else pointer.dtype), emit


@_intrinsic
def put(typing, vector, lane, number):
    """Returns the vector with `number` in this lane, if it has one. A float stands for a vector."""

    def emit(context, builder, signature, values):
        numbers = ir.VectorType(ir.IntType(64), WIDTH)(list(range(WIDTH)))
        is_there = builder.icmp_signed("==", numbers, _spread(builder, values[1]))
        return builder.select(is_there, _spread(builder, values[2]), _spread(builder, values[0]))

    return _LANES(_operand(vector), types.int64, types.float64), emit


@_intrinsic
def total(typing, vector):
    """Returns the sum of a vector's lanes."""

    def emit(context, builder, signature, values):
        sums, half = values[0], WIDTH // 2
        while half:
            indices = ir.VectorType(ir.IntType(32), half)
            halves = (indices(list(range(first, first + half))) for first in (0, half))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, each) for each in halves))
            half //= 2
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float64(_LANES), emit


@_intrinsic
def running_sums(typing, vector):
    """Returns the cumulative sums of a vector's lanes, and the sum of all."""

    def emit(context, builder, signature, values):
        sums, shift = values[0], 1
        while shift < WIDTH:
            earlier = _INDICES([at - shift if at >= shift else WIDTH for at in range(WIDTH)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, _VECTOR(None), earlier))
            shift *= 2
        last = builder.extract_element(sums, ir.IntType(32)(WIDTH - 1))
        return context.make_tuple(builder, signature.return_type, [sums, last])

    return types.Tuple([_LANES, types.float64])(_LANES), emit


@_intrinsic
def count_at_most(typing, vector, limit):
    """Counts the lanes of a vector that are at most `limit`."""

    def emit(context, builder, signature, values):
        flags = builder.fcmp_ordered("<=", values[0], _spread(builder, values[1]))
        return builder.zext(
            builder.ctpop(builder.bitcast(flags, ir.IntType(WIDTH))), ir.IntType(64)
        )

    return types.int64(_LANES, types.float64), emit
