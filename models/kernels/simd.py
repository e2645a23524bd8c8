"""A vector of 16 floats for numba, which LLVM maps onto whatever registers the CPU has.

Arrays are flat, and hold float32 or, as int16, the bits of bfloat16. Sums are always in float32.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray
from torch import Tensor

from pitchmamba.models.kernels.compiling import inlined
from pitchmamba.models.kernels.threads import intrinsic

LANES = 16
Array = NDArray[Any]
Vector = Any

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS, _SHORTS = (ir.VectorType(ir.IntType(bits), LANES) for bits in (32, 16))


def whole_vectors(*widths: int) -> bool:
    return all(width % LANES == 0 for width in widths)


def flat(x: Tensor) -> Array:
    """A tensor's memory as the kernels read it; a copy only if it is not contiguous."""
    x = x.detach().contiguous()
    return (x.view(torch.int16) if x.dtype == torch.bfloat16 else x).numpy().reshape(-1)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _indexes(values: Any) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(ir.IntType(32), len(values)), values)


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _vector:
        return value
    value = context.cast(builder, value, kind, types.float32)
    one = builder.insert_element(ir.Constant(_FLOATS, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, _indexes([0] * LANES))


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(args))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, args)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    lanes = _FLOATS if kind.dtype == types.float32 else _SHORTS
    return builder.bitcast(builder.gep(data, [at]), lanes.as_pointer())


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @type_callable(symbol)
    def typing(context: Any) -> Any:
        return lambda a, b: _vector if _vector in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (_as_vector(context, builder, *v) for v in zip(signature.args, args, strict=True))
        return getattr(builder, instruction)(a, b, flags=("contract",))

    for pair in ((_vector, _vector), (_vector, types.Number), (types.Number, _vector)):
        lower_builtin(symbol, *pair)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)


def _lanewise(emit: Callable[..., Any]) -> Any:
    """An intrinsic of two vectors or numbers, from a function of the builder and their values."""

    def typing(_: Any, a: Any, b: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(signature.args, args, strict=True)
            return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

        return _vector(a, b), lower

    return intrinsic(typing)


def _scale(builder: Any, x: Any, power: Any) -> Any:
    exponent = builder.shl(builder.fptosi(power, _INTS), _INTS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(x, _INTS), exponent), _FLOATS)


maximum = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), y, x))
minimum = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), y, x))
#: ``x`` where ``sign`` is above zero, else 0.
where_positive = _lanewise(
    lambda b, sign, x: b.select(b.fcmp_ordered(">", sign, _FLOATS(None)), x, _FLOATS(None))
)
_rounded_product = _lanewise(lambda b, x, y: _call(b, "rint", b.fmul(x, y)))
_times_power_of_two = _lanewise(_scale)


@intrinsic
def root(_: Any, x: Any) -> Any:
    return _vector(x), lambda c, builder, s, args: _call(builder, "sqrt", args[0])


@intrinsic
def zeros(_: Any) -> Any:
    return _vector(), lambda *_: _FLOATS(None)


@intrinsic
def registers(_: Any, count: Any) -> Any:
    """Room for as many vectors as the tuple is long, which LLVM can keep in registers."""
    kind = types.Array(types.float32, 1, "C")

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        room = cgutils.alloca_once(builder, ir.ArrayType(_FLOATS, len(count)))
        array.data = builder.bitcast(room, array.data.type)
        return array._getvalue()

    return kind(count), lower


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return bits(bits), lambda c, builder, s, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_pointer(context, builder, array, *args), align=2)
        if array.dtype == types.float32:
            return value
        bits = builder.shl(builder.zext(value, _INTS), _INTS([16] * LANES))
        return builder.bitcast(bits, _FLOATS)

    return _vector(array, types.intp), lower


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        bits = args[2]
        if array.dtype != types.float32:  # round to the nearest bfloat16
            bits = builder.add(builder.bitcast(bits, _INTS), _INTS([0x8000] * LANES))
            bits = builder.trunc(builder.lshr(bits, _INTS([16] * LANES)), _SHORTS)
        builder.store(bits, _pointer(context, builder, array, *args[:2]), align=2)

    return types.void(array, types.intp, value), lower


@intrinsic
def get(_: Any, array: Any, at: Any) -> Any:
    """One element, as float32 if it is bfloat16, without a check for a negative index."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        value = builder.load(builder.gep(data, [args[1]]))
        if array.dtype != types.int16:
            return value
        bits = builder.shl(builder.zext(value, ir.IntType(32)), ir.IntType(32)(16))
        return builder.bitcast(bits, ir.FloatType())

    return (types.float32 if array.dtype == types.int16 else array.dtype)(array, types.intp), lower


@intrinsic
def put(_: Any, array: Any, at: Any, value: Any) -> Any:
    """Write one element of a float array."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        bits, int32 = args[2], ir.IntType(32)
        if array.dtype == types.int16:
            bits = builder.add(builder.bitcast(bits, int32), int32(0x8000))
            bits = builder.trunc(builder.lshr(bits, int32(16)), ir.IntType(16))
        data = context.make_array(array)(context, builder, args[0]).data
        builder.store(bits, builder.gep(data, [args[1]]))

    return types.void(array, types.intp, types.float32), lower


def _fold_pairs(builder: Any, a: Any, b: Any) -> Any:
    """The sums of neighbouring lanes of ``a``, then of ``b``."""
    even, odd = (builder.shuffle_vector(a, b, _indexes(range(i, 2 * LANES, 2))) for i in (0, 1))
    return builder.fadd(even, odd)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of a vector's lanes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, size = args[0], LANES
        while size > 1:
            size //= 2
            halves = (builder.shuffle_vector(x, x, _indexes(range(i, i + size))) for i in (0, size))
            x = builder.fadd(*halves)
        return builder.extract_element(x, ir.IntType(32)(0))

    return types.float32(value), lower


@intrinsic
def totals(_: Any, array: Any, at: Any) -> Any:
    """The sums of 16 float32 vectors in a row, as one vector."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _pointer(context, builder, array, *args)
        rows = [
            builder.load(builder.gep(first, [ir.IntType(32)(i)]), align=4) for i in range(LANES)
        ]
        while len(rows) > 1:
            rows = [_fold_pairs(builder, *rows[i : i + 2]) for i in range(0, len(rows), 2)]
        return rows[0]

    return _vector(array, types.intp), lower


@inlined
def add_to(array: Array, at: int, value: Vector) -> None:
    store(array, at, load(array, at) + value)


@inlined
def clear(array: Array, start: int, stop: int) -> None:
    for at in range(start, stop, LANES):
        store(array, at, zeros())


@inlined
def exp(x: Vector) -> Vector:
    """To float32's precision, for x from −40 to 40, and held there beyond."""
    x = minimum(maximum(x, -40.0), 40.0)
    power = _rounded_product(x, 1.4426950408889634)
    r = x - power * 0.693359375 + power * 2.12194440e-4  # ln 2, in two parts
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return _times_power_of_two(series, power)


@inlined
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(0 - x))


@inlined
def softplus(x: Vector) -> Vector:
    u = exp(minimum(x, 0 - x))
    s = u / (2 + u)  # log(1 + u) = 2 artanh(s)
    q = s * s
    series = 1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * (1 / 11 + q * (1 / 13))))))
    return maximum(x, 0.0) + 2 * s * series


@inlined
def inverse_root(x: float) -> Any:
    return np.float32(1) / np.sqrt(np.float32(x))
