"""Fixed-point Gaussian blur, relief and its floor.

Row l of `taps` is a host table of int32 weights for the distances 0, 1, 2, ..., padded with zeros;
both sides together sum to 65,536. Columns are blurred first, then rows, with mirrored borders
(d c b a | a b c d). Each pass ends with (sum + 128) >> 8, which leaves 8 and then 16 fractional
bits; the second sum needs all 32 bits of an unsigned integer.
"""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.numpy._jit import jit

_BLOCK = 64  # samples whose sums stay in registers
_I16, _I32 = ir.IntType(16), ir.IntType(32)


def blur(image: Array, taps: Array) -> Array:
    """(H, W, 3) uint8 to (layers, H, W, 3) float32 grey levels, which hold 16.16 exactly."""
    layers = np.empty((len(taps), *image.shape), np.float32)
    samples = _samples(image)
    threads.each(lambda at: _blur(samples, taps[at], layers[at]), reversed(range(len(taps))))
    return layers


def relief(layer: Array) -> Array:
    """(H, W, 3) float32 grey levels to (H, W) int64: the sum over the channels of dx² + dy².

    Levels are first rounded to 16.16, halves to even. dx is the right neighbour less the left
    one; past the border the neighbour is the pixel itself.
    """
    out = np.empty(layer.shape[:2], np.int64)
    _relief(layer.reshape(len(layer), -1), out)
    return out


def blurred_reliefs(images: Array, taps: Array) -> Array:
    """(P, H, W, 3) uint8 to the (layers * P, H, W) int64 reliefs of their blurs, layer by layer."""
    planes = list(product(taps, map(_samples, images)))
    out = np.empty((len(planes), *images.shape[1:3]), np.int64)
    threads.each(lambda at: _blurred_relief(planes[at][1], planes[at][0], out[at]), range(len(out)))
    return out


def order_statistics(planes: Array, rank: int) -> Array:
    """The value at sorted index `rank` of each plane of (N, H, W) int64, all in 0..2^53."""
    return np.array(threads.each(lambda plane: _select(plane.reshape(-1), rank), planes), np.int64)


def _samples(image: Array) -> Array:
    """The image, flat, with room to read a whole block from any row."""
    flat = image.reshape(-1)
    return flat if image.shape[1] * 3 >= _BLOCK else np.pad(flat, (0, _BLOCK))


def _select(values: Array, rank: int) -> int:
    # A sample brackets the answer, so that only the few values in the bracket need ordering.
    sample = np.sort(values[:: len(values) // 4096 | 1])
    at = rank * len(sample) // len(values)
    low, high = sample[max(at - 72, 0)], sample[min(at + 72, len(sample) - 1)]
    between = np.empty(len(values), np.int64)
    below, count = _bracket(values, low - 1, high, between)
    if below <= rank < below + count:
        values, rank = between[:count], rank - below
    return int(np.partition(values, rank)[rank])


def _lanes(values: Any) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(_I32, len(values)), values)


def _pair_products(context: Any, builder: Any, left: Any, right: Any) -> Any:
    """Multiply 16 int16 by 16 and add neighbours, to 8 int32."""
    sums = ir.VectorType(_I32, 8)
    if "+avx2" in context.codegen().magic_tuple()[2].split(","):
        signature = ir.FunctionType(sums, [left.type] * 2)
        madd = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx2.pmadd.wd")
        return builder.call(madd, [left, right])
    wide = ir.VectorType(_I32, 16)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    even, odd = (
        builder.shuffle_vector(products, products, _lanes(range(k, 16, 2))) for k in (0, 1)
    )
    return builder.add(even, odd)


@intrinsic  # type: ignore[untyped-decorator]
def _weigh_block(_: Any, out: Any, to: Any, source: Any, at: Any, terms: Any) -> Any:
    """Write _BLOCK weighted sums, at twice the speed that LLVM finds for the plain loop.

    A row of `terms` holds two offsets into `source` and their two int16 weights, packed.
    Between the passes samples are stored less 2^15, so that they are int16 too.
    """
    first_pass = source.dtype == types.uint8

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out_data, source_data, table = (
            context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 2, 4)
        )

        def vector_at(array: Any, index: Any, skip: int) -> Any:
            first = builder.gep(array.data, [builder.add(index, index.type(skip))])
            return builder.bitcast(first, ir.VectorType(array.data.type.pointee, 16).as_pointer())

        start = _lanes([128 - (1 << 23 if first_pass else 1 << 31)] * 8)
        sums = [cgutils.alloca_once_value(builder, start) for _ in range(_BLOCK // 8)]
        # The order in which x86 interleaves: within each half of a register.
        halves = ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])
        with cgutils.for_range(builder, builder.extract_value(table.shape, 0)) as loop:
            row = builder.gep(table.data, [builder.mul(loop.index, loop.index.type(3))])
            *offsets, packed = (builder.load(builder.gep(row, [_I32(k)])) for k in range(3))
            one = builder.insert_element(start, builder.trunc(packed, _I32), _I32(0))
            weights = builder.shuffle_vector(one, one, _lanes([0] * 8))
            weights = builder.bitcast(weights, ir.VectorType(_I16, 16))
            for part in range(_BLOCK // 16):
                sides = [
                    builder.load(
                        vector_at(source_data, builder.add(arguments[3], offset), 16 * part),
                        align=1,
                    )
                    for offset in offsets
                ]
                if first_pass:
                    sides = [builder.zext(side, weights.type) for side in sides]
                for half, total in zip(halves, sums[2 * part :], strict=False):
                    order = _lanes(lane + side for lane in half for side in (0, 16))
                    pairs = builder.shuffle_vector(*sides, order)
                    products = _pair_products(context, builder, pairs, weights)
                    builder.store(builder.add(builder.load(total), products), total)
        for part in range(_BLOCK // 16):
            low, high = (builder.load(total) for total in sums[2 * part : 2 * part + 2])
            whole = builder.shuffle_vector(low, high, _lanes(np.argsort(halves, None).tolist()))
            if first_pass:
                whole = builder.trunc(builder.ashr(whole, _lanes([8] * 16)), weights.type)
            else:
                whole = builder.lshr(whole, _lanes([8] * 16))
            builder.store(whole, vector_at(out_data, arguments[1], 16 * part), align=1)

    return types.void(out, types.intp, source, types.intp, terms), emit


@jit
def _mirror(index: int, size: int) -> int:
    if 0 <= index < size:
        return index
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index


@jit
def _prepare(taps: Array, width: int) -> tuple[Array, Array, Array, Array]:
    """The terms along a row, scratch for those down a column, and a row with mirrored margins."""
    radius = np.flatnonzero(taps)[-1]
    centre = taps[0]
    pieces = 1 if centre < 65535 else 2  # each of a term's two weights must fit int16
    across = np.zeros((radius + pieces, 3), np.int64)
    for piece in range(pieces):
        share = (centre + piece) // pieces
        across[piece, 2] = (share // 2) << 16 | (share + 1) // 2
    for distance in range(1, radius + 1):
        across[pieces + distance - 1] = -3 * distance, 3 * distance, taps[distance] * 0x10001
    margins = np.empty((6 * radius, 2), np.uint32)
    for k in range(6 * radius):
        column = k // 3 - radius + (width if k >= 3 * radius else 0)
        margins[k, 0] = 3 * (column + radius) + k % 3
        margins[k, 1] = 3 * (_mirror(column, width) + radius) + k % 3
    return across, across.copy(), margins, np.zeros(3 * (width + 2 * radius) + _BLOCK, np.int16)


@jit
def _blur_row(samples: Array, y: int, height: int, width: int, scratch: Any, out: Array) -> None:
    across, down, margins, row = scratch
    length, margin = 3 * width, len(margins) // 2
    for term in range(len(down)):
        distance = across[term, 1] // 3
        down[term, 0] = _mirror(y - distance, height) * length
        down[term, 1] = _mirror(y + distance, height) * length
    last = max(length - _BLOCK, 0)
    for x in range(0, length, _BLOCK):
        _weigh_block(row, margin + min(x, last), samples, min(x, last), down)
    for k in range(len(margins)):
        row[margins[k, 0]] = row[margins[k, 1]]
    for x in range(0, length, _BLOCK):
        _weigh_block(out, x, row, margin + x, across)


@jit
def _blur(samples: Array, taps: Array, out: Array) -> None:
    height, width, _ = out.shape
    scratch = _prepare(taps, width)
    fixed = np.empty(3 * width + _BLOCK, np.int32)
    for y in range(height):
        _blur_row(samples, y, height, width, scratch, fixed)
        levels = out[y].reshape(-1)
        for x in range(3 * width):
            levels[x] = np.float32(fixed[x]) * np.float32(1 / 65536)


@jit
def _split_channels(row: Array, planes: Array) -> None:
    """Interleaved samples to (3, W + 2), with the border pixels repeated."""
    width = planes.shape[1] - 2
    red, green, blue = planes[0, 1:], planes[1, 1:], planes[2, 1:]
    for x in range(width):
        red[x], green[x], blue[x] = row[3 * x], row[3 * x + 1], row[3 * x + 2]
    for channel in range(3):
        planes[channel, 0], planes[channel, width + 1] = planes[channel, 1], planes[channel, width]


@jit
def _relief_row(ring: Array, y: int, out: Array) -> None:
    """Row y of the relief, from a ring that holds row k at k % 3."""
    above, here, below = ring[max(y - 1, 0) % 3], ring[y % 3], ring[min(y + 1, len(out) - 1) % 3]
    row = out[y]
    for x in range(len(row)):
        total = np.int64(0)
        for channel in range(3):
            dx = np.int64(np.int32(here[channel, x + 2] - here[channel, x]))
            dy = np.int64(np.int32(below[channel, x + 1] - above[channel, x + 1]))
            total += dx * dx + dy * dy
        row[x] = total


@jit
def _relief(layer: Array, out: Array) -> None:
    height, width = out.shape
    fixed, ring = np.empty(3 * width, np.int32), np.empty((3, 3, width + 2), np.int32)
    for y in range(height + 1):
        if y < height:
            for x in range(3 * width):
                fixed[x] = np.int32(np.rint(layer[y, x] * np.float32(65536)))
            _split_channels(fixed, ring[y % 3])
        if y > 0:
            _relief_row(ring, y - 1, out)


@jit
def _blurred_relief(samples: Array, taps: Array, out: Array) -> None:
    height, width = out.shape
    scratch = _prepare(taps, width)
    fixed = np.empty(3 * width + _BLOCK, np.int32)
    ring = np.empty((3, 3, width + 2), np.int32)
    for y in range(height + 1):
        if y < height:
            _blur_row(samples, y, height, width, scratch, fixed)
            _split_channels(fixed, ring[y % 3])
        if y > 0:
            _relief_row(ring, y - 1, out)


@intrinsic  # type: ignore[untyped-decorator]
def _bits_above(_: Any, values: Any, at: Any, bound: Any) -> Any:
    """Bit k of 64 says whether values[at + k] exceeds the bound. Also gives how many do."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, index, scalar = arguments
        first = builder.gep(context.make_array(values)(context, builder, array).data, [index])
        block = ir.VectorType(scalar.type, 64)
        one = builder.insert_element(block(None), scalar, _I32(0))
        above = builder.icmp_signed(
            ">",
            builder.load(builder.bitcast(first, block.as_pointer()), align=1),
            builder.shuffle_vector(one, one, _lanes([0] * 64)),
        )
        bits = builder.bitcast(above, scalar.type)
        return context.make_tuple(builder, signature.return_type, (bits, builder.ctpop(bits)))

    return types.UniTuple(types.int64, 2)(values, types.intp, types.int64), emit


@jit
def _bracket(values: Array, low: int, high: int, between: Array) -> tuple[int, int]:
    """Count the values up to `low`, and copy out and count those in (low, high]."""
    whole = len(values) // 64 * 64
    below = count = 0
    for at in range(0, whole, 64):
        bits, above = _bits_above(values, at, low)
        below += 64 - above
        bits &= ~_bits_above(values, at, high)[0]
        while bits:
            between[np.uint64(count)] = values[np.uint64(at + trailing_zeros(bits))]
            count += 1
            bits &= bits - 1
    for value in values[whole:]:
        below += value <= low
        between[count] = value
        count += low < value <= high
    return below, count
