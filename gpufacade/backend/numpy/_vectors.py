"""Short vectors of numbers for the compiled loops, which the CPU works on in one instruction.

`load` takes consecutive elements of an array as a vector, and `store` puts them back. Between the
two, operators and the functions here work lane by lane as NumPy's would, except that the dtype
never changes by itself: a number beside a vector takes the vector's dtype. LLVM maps any number of
lanes to the instructions that the machine has.

Nothing here checks bounds. Numba's cache does not notice changes to this file: delete the
`__pycache__` folders after one.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gpufacade.backend.contract import Array

_I32 = ir.IntType(32)
# For each byte, eight numbers: first those of its bits that are set.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint8)


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def _intrinsic(typing: Callable[..., Any]) -> Any:
    """`typing` gets the arguments' types, and gives the signature and what emits the code."""
    return intrinsic(prefer_literal=True)(typing)


def _lane_numbers(numbers: Any) -> Any:
    """A constant int32 vector, such as a shuffle takes."""
    numbers = list(numbers)
    return ir.Constant(ir.VectorType(_I32, len(numbers)), numbers)


def _has(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _emit_splat(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    number = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(context.get_value_type(vector)(None), number, _I32(0))
    return builder.shuffle_vector(first, first, _lane_numbers([0] * vector.lanes))


def require_contiguous(array: Any) -> None:
    """For intrinsics, which would silently take the elements that a strided array skips."""
    if not isinstance(array, types.Array) or array.layout != "C":
        raise TypingError(f"vectors need a C-contiguous array, not {array}")


def _address(context: Any, builder: Any, kind: Any, values: Any, vector: Vector) -> Any:
    """Of the vector at `values[1]` in the array `values[0]`."""
    array, at = values[:2]
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return builder.bitcast(first, context.get_value_type(vector).as_pointer())


def _through_memory(builder: Any, vector: Vector, to: Any, source: Any, count: Any) -> None:
    cgutils.raw_memcpy(builder, to, source, count, vector.dtype.bitwidth // 8)


@_intrinsic
def load(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """`array.flat[at : at + lanes]`, for a constant number of lanes."""
    require_contiguous(array)
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, vector), align=1)

    return vector(array, types.intp, lanes), emit


@_intrinsic
def load_some(_: Any, array: Any, at: Any, lanes: Any, count: Any) -> Any:
    """`load` that reads at most `count` elements, at least 0. The other lanes are 0."""
    require_contiguous(array)
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address, count = _address(context, builder, array, values, vector), values[3]
        source = cgutils.alloca_once_value(builder, address)
        with cgutils.if_unlikely(builder, builder.icmp_signed("<", count, values[2])):
            spare = cgutils.alloca_once_value(builder, context.get_value_type(vector)(None))
            _through_memory(builder, vector, spare, address, count)
            builder.store(spare, source)
        return builder.load(builder.load(source), align=1)

    return vector(array, types.intp, lanes, types.intp), emit


@_intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    """`array.flat[at : at + lanes] = vector`, which has the array's dtype."""
    require_contiguous(array)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, vector), align=1)

    return (types.void(array, types.intp, vector), emit) if vector.dtype == array.dtype else None


@_intrinsic
def store_some(_: Any, array: Any, at: Any, vector: Any, count: Any) -> Any:
    """`store` that writes at most `count` elements, at least 0."""
    require_contiguous(array)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, count = _address(context, builder, array, values, vector), values[3]
        is_short = builder.icmp_signed("<", count, count.type(vector.lanes))
        with builder.if_else(is_short, likely=False) as (short, whole):
            with short:
                spare = cgutils.alloca_once_value(builder, values[2])
                _through_memory(builder, vector, address, spare, count)
            with whole:
                builder.store(values[2], address, align=1)

    signature = types.void(array, types.intp, vector, types.intp)
    return (signature, emit) if vector.dtype == array.dtype else None


@_intrinsic
def splat(_: Any, value: Any, dtype: Any, lanes: Any) -> Any:
    """A vector with the value in every lane."""
    vector = Vector(dtype.instance_type, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _emit_splat(context, builder, values[0], value, vector)

    return vector(value, dtype, lanes), emit


@_intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """`astype` among integers and from booleans, and between int32 and float32."""
    old, new = vector.dtype, dtype.instance_type
    if old == new:
        how = "bitcast"
    elif types.float32 in (old, new):
        if types.int32 not in (old, new):
            return None
        how = "fptosi" if old == types.float32 else "sitofp"
    elif old == types.boolean or old.bitwidth < new.bitwidth:
        how = "sext" if old in types.signed_domain else "zext"
    else:
        how = "trunc"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, how)(values[0], context.get_value_type(signature.return_type))

    return Vector(new, vector.lanes)(vector, dtype), emit


@_intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """`view`: the same bits, as lanes of another dtype."""
    new = dtype.instance_type
    result = Vector(new, vector.lanes * vector.dtype.bitwidth // new.bitwidth)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


def shuffler(lanes: Iterable[int]) -> Any:
    """A function of two like vectors, which gives `np.append(first, second)[lanes]`."""
    numbers = _lane_numbers(map(int, lanes))

    def shuffle(_: Any, first: Any, second: Any) -> Any:
        signature = Vector(first.dtype, numbers.type.count)(first, first)
        return signature, lambda _, builder, __, values: builder.shuffle_vector(*values, numbers)

    return _intrinsic(shuffle)


@_intrinsic
def pair_products(_: Any, left: Any, right: Any) -> Any:
    """Multiply 16, 32 or 64 int16 lanes and add neighbours: half as many int32."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def taken(vector: Any, lanes: range) -> Any:
            return builder.shuffle_vector(vector, vector, _lane_numbers(lanes))

        if not _has(context, "avx2"):
            products = builder.mul(
                *(builder.sext(v, ir.VectorType(_I32, left.lanes)) for v in values)
            )
            return builder.add(*(taken(products, range(k, left.lanes, 2)) for k in (0, 1)))
        is_wide = left.lanes > 16 and _has(context, "avx512bw")
        name, lanes = ("avx512.pmaddw.d.512", 32) if is_wide else ("avx2.pmadd.wd", 16)
        result, parts = ir.VectorType(_I32, lanes // 2), []
        for first in range(0, left.lanes, lanes):
            operands = (taken(vector, range(first, first + lanes)) for vector in values)
            parts.append(_call(builder, f"llvm.x86.{name}", result, *operands))
        while len(parts) > 1:
            both = _lane_numbers(range(2 * parts[0].type.count))
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [builder.shuffle_vector(*pair, both) for pair in pairs]
        return parts[0]

    fits = left == right and left.dtype == types.int16
    return (Vector(types.int32, left.lanes // 2)(left, right), emit) if fits else None


@_intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """One of the two choices may be a number."""
    vector: Any = _common(chosen, other)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(
            values[0], *(_emit_splat(context, builder, *c, vector) for c in choices)
        )

    return (vector(mask, chosen, other), emit) if vector else None


@_intrinsic
def pick(_: Any, vector: Any, lanes: Any) -> Any:
    """`vector[lanes]`, for 8 float32 and 8 int32 lane numbers."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if _has(context, "avx2"):  # LLVM does not find this instruction by itself
            return _call(builder, "llvm.x86.avx2.permps", values[0].type, *values)
        picked = values[0]
        for lane in map(_I32, range(vector.lanes)):
            value = builder.extract_element(values[0], builder.extract_element(values[1], lane))
            picked = builder.insert_element(picked, value, lane)
        return picked

    fits = (vector, lanes) == (Vector(types.float32, 8), Vector(types.int32, 8))
    return (vector(vector, lanes), emit) if fits else None


@_intrinsic
def square_root(_: Any, vector: Any) -> Any:
    """Of float32."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{vector.lanes}f32", values[0].type, *values)

    return (vector(vector), emit) if vector.dtype == types.float32 else None


@_intrinsic
def bits_of(_: Any, mask: Any) -> Any:
    """A uint64 whose bit k is lane k of a vector of booleans."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.uint64(mask), emit


@_intrinsic
def mask_of(_: Any, bits: Any) -> Any:
    """The inverse of `bits_of`, with 64 lanes."""
    mask = Vector(types.boolean, 64)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(mask))

    return mask(types.uint64), emit


@_intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """How many bits of a uint64 are set."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(values[0])


@_intrinsic
def store_places(_: Any, array: Any, count: Any, first: Any, bits: Any) -> Any:
    """Put `first + k` for each set bit k of a uint64 into a uint32 array, from `count` on.

    It takes no branch. Gives the new count, past which 8 entries may change.
    """
    require_contiguous(array)
    eight, byte = Vector(types.uint32, 8), ir.IntType(8)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        out, count, first, bits = values
        # Hide where the bits come from: without AVX-512, LLVM would take their mask apart slowly.
        bits = builder.asm(ir.FunctionType(bits.type, [bits.type]), "", "=r,0", [bits], False)
        table = context.insert_const_bytes(builder.module, _SET_BITS.tobytes(), "set_bits")
        table = builder.bitcast(table, ir.VectorType(byte, 8).as_pointer())
        firsts = _emit_splat(context, builder, first, types.intp, eight)
        for lane in range(0, 64, 8):
            own = builder.trunc(builder.lshr(bits, bits.type(lane)), byte)
            own = builder.zext(own, count.type)
            places = builder.zext(builder.load(builder.gep(table, [own]), align=1), firsts.type)
            to = _address(context, builder, array, (out, count), eight)
            builder.store(builder.add(places, firsts), to, align=1)
            count = builder.add(count, builder.ctpop(own))
            firsts = builder.add(firsts, _lane_numbers([8] * 8))
        return count

    signature = types.intp(array, types.intp, types.intp, types.uint64)
    return (signature, emit) if array.dtype == types.uint32 else None


@_intrinsic
def either(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, as the type of `chosen`, with no branch to guess."""
    kind = types.unliteral(chosen)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        choice = builder.select(*values)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return kind(types.boolean, kind, kind), emit


def minimum(left: Any, right: Any) -> Any:
    raise NotImplementedError("only compiled loops have vectors")


def maximum(left: Any, right: Any) -> Any:
    raise NotImplementedError("only compiled loops have vectors")


def _common(left: Any, right: Any) -> Vector | None:
    """The type of two like vectors, or of a vector beside a number."""
    vectors = {kind for kind in (left, right) if not isinstance(kind, types.Number)}
    vector = vectors.pop() if len(vectors) == 1 else None
    return vector if isinstance(vector, Vector) else None


def _define(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    """Give a function of two arguments the meaning `emit(builder, dtype, left, right)`."""

    @type_callable(function)  # type: ignore[untyped-decorator]
    def _typing(_: Any) -> Any:
        def result(left: Any, right: Any) -> Vector | None:
            vector = _common(left, right)
            return Vector(types.boolean, vector.lanes) if vector and compares else vector

        return result

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector: Any = _common(*signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(
            builder, vector.dtype, *(_emit_splat(context, builder, *o, vector) for o in operands)
        )

    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(lower)


def _instruction(signed: str | None, unsigned: str | None, floating: str | None) -> Any:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        name = signed if dtype in types.signed_domain else unsigned
        name = floating if dtype in types.real_domain else name
        if name is None:
            raise TypingError(f"vectors of {dtype} lack this operator")
        return getattr(builder, name)(left, right)

    return emit


def _comparison(sign: str) -> Any:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if dtype in types.real_domain:
            return builder.fcmp_ordered(sign, left, right)
        compare = builder.icmp_signed if dtype in types.signed_domain else builder.icmp_unsigned
        return compare(sign, left, right)

    return emit


def _extreme(sign: str) -> Any:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        return builder.select(_comparison(sign)(builder, dtype, left, right), left, right)

    return emit


for _functions, _names in {
    (operator.add, operator.iadd): ("add", "add", "fadd"),
    (operator.sub, operator.isub): ("sub", "sub", "fsub"),
    (operator.mul,): ("mul", "mul", "fmul"),
    (operator.truediv,): (None, None, "fdiv"),
    (operator.and_,): ("and_", "and_", None),
    (operator.or_,): ("or_", "or_", None),
    (operator.lshift,): ("shl", "shl", None),
    (operator.rshift,): ("ashr", "lshr", None),
}.items():
    for _function in _functions:
        _define(_function, _instruction(*_names))
for _name, _sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), _comparison(_sign), compares=True)
_define(minimum, _extreme("<"))
_define(maximum, _extreme(">"))
