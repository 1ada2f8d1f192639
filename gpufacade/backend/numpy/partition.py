"""Connected-component labelling: of equal values, and of a relief's lines of steepest descent."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from gpufacade.backend import threads
from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.numpy._jit import jit

_COMPARED = 64  # values compared with their neighbours at once
_FILLED = 16  # labels written at once
_NO_EXIT = np.iinfo(np.uint32).max


def label(values: Array) -> Array:
    """Label the 4-connected areas of equal value in an (H, W) array of any integer type.

    Gives (H, W) int32: 0 where the value is 0, else 1..n in raster order of first pixels.
    """
    labels = np.empty(values.shape, np.int32)
    _label(_bits(values), values.shape[1], _starts_of(values), labels.reshape(-1))
    return labels


def watershed(reliefs: Array, floors: Array) -> Partitions:
    """Partition each plane of (N, H, W) int64, whose values count as at least its (N,) floor.

    A pixel joins its lowest 4-neighbour if that is lower (ties: up, left, right, down). Adjacent
    pixels that lack a lower neighbour form a plateau, which joins its first exit in raster order:
    an adjacent pixel of the same value that has a lower neighbour. The device is waited for once.
    """
    labels = np.empty(reliefs.shape, np.int32)
    planes = threads.each(
        lambda at: _watershed(reliefs[at], floors[at], labels[at].reshape(-1)), range(len(labels))
    )
    areas, runs = zip(*planes, strict=True)
    return Partitions(labels, *_joined(areas), *_joined(runs))


def _bits(values: Array) -> Array:
    return values.reshape(-1).view(f"u{values.itemsize}")


def _starts_of(values: Array) -> Array:
    return _run_starts(_bits(values), values.shape[1], np.empty(values.size + 1, np.uint32))


def _watershed(relief: Array, floor: int, labels: Array) -> tuple[Array, Array]:
    # NumPy asks for huge pages and Numba does not, so large arrays are made out here.
    flat, scratch = np.empty(relief.size, np.uint8), np.empty(relief.size + 1, np.uint32)
    pointers = labels.view(np.uint32)  # until the labels are painted over them
    starts = _flood(relief, floor, flat, pointers, scratch)
    runs, areas = np.empty((len(starts) - 1, 2), np.int32), np.empty(len(starts), np.int32)
    return areas[: _number(starts, runs, areas, labels)].copy(), runs


def _joined(parts: tuple[Array, ...]) -> tuple[Array, Array]:
    whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return np.cumsum([0, *map(len, parts)]), whole


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(data.type.pointee, lanes)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _change_bits(_: Any, values: Any, at: Any) -> Any:
    """Bit k says whether values[at + k] differs from the value before it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, index = arguments
        here, before = (
            builder.load(_vector_at(context, builder, values, array, first, _COMPARED), align=1)
            for first in (index, builder.sub(index, index.type(1)))
        )
        return builder.bitcast(builder.icmp_unsigned("!=", here, before), ir.IntType(_COMPARED))

    return types.uint64(values, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def _fill_block(_: Any, out: Any, at: Any, value: Any) -> Any:
    """Set out[at : at + _FILLED] to the value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, index, scalar = arguments
        block = ir.VectorType(scalar.type, _FILLED)(None)
        for lane in range(_FILLED):
            block = builder.insert_element(block, scalar, ir.IntType(32)(lane))
        builder.store(block, _vector_at(context, builder, out, array, index, _FILLED), align=1)

    return types.void(out, types.intp, out.dtype), emit


@jit
def _run_starts(values: Array, width: int, starts: Array) -> Array:
    """The first pixel of every row run of equal values, and then the number of pixels."""
    size = len(values)
    count = np.uint64(0)
    one = np.uint64(1)
    for row in range(0, size, width):
        starts[count] = row
        count += one
        for at in range(row + 1, row + width, _COMPARED):
            left = row + width - at
            if at + _COMPARED <= size:
                bits = _change_bits(values, at)
                if left < _COMPARED:
                    bits &= (one << np.uint64(left)) - one
            else:
                bits = np.uint64(0)
                for k in range(left):
                    bits |= np.uint64(values[at + k] != values[at + k - 1]) << np.uint64(k)
            while bits:
                starts[count] = at + np.int64(trailing_zeros(bits))
                count += one
                bits &= bits - one
    starts[count] = size
    return starts[: count + one]


@jit
def _paint(starts: Array, values: Array, out: Array) -> None:
    """Fill runs that tile `out`. A block may spill over, since the next run overwrites it."""
    safe = len(out) - _FILLED
    for run in range(len(values)):
        at, stop = np.int64(starts[run]), np.int64(starts[run + 1])
        if stop > safe:
            out[at:stop] = values[run]
            continue
        while at < stop:
            _fill_block(out, at, values[run])
            at += _FILLED


@jit
def _components(values: Array, width: int, starts: Array) -> Array:
    """For each run of a value other than 0, the first run of its component."""
    count = np.uint32(len(starts) - 1)
    roots = np.arange(count, dtype=np.uint32)
    one = np.uint64(1)
    above = np.uint64(0)
    run = np.uint64(np.searchsorted(starts, width))
    while run < count:
        value = values[starts[run]]
        if (value == values[starts[above]]) & (value != 0):
            first, second = roots[above], roots[run]
            while roots[first] != first:
                roots[first] = roots[roots[first]]
                first = roots[first]
            while roots[second] != second:
                second = roots[second]
            roots[max(first, second)] = roots[run] = min(first, second)
        gap = np.int64(starts[run + one]) - np.int64(starts[above + one]) - width
        above += np.uint64(gap >= 0)
        run += np.uint64(gap <= 0)
    for index in range(count):
        roots[index] = roots[roots[index]]
    return roots


@jit
def _label(values: Array, width: int, starts: Array, out: Array) -> None:
    roots = _components(values, width, starts)
    labels = np.empty(len(roots), np.int32)
    count = 0
    for run in range(len(roots)):
        counted = values[starts[run]] != 0
        count += counted & (roots[run] == run)
        labels[run] = count * counted
        labels[run] = labels[roots[run]]
    _paint(starts, labels, out)


@jit
def _point_downhill(relief: Array, floor: int, pointers: Array, flat: Array) -> None:
    """Point each pixel at its lowest neighbour or itself. Flag it if that one is its equal."""
    height, width = relief.shape
    ring = np.empty((3, width + 2), np.int64)
    for y in range(-1, height):
        if y + 1 < height:
            source, floored = relief[y + 1], ring[(y + 1) % 3]
            for x in range(width):
                floored[x + 1] = max(source[x], floor)
            floored[0], floored[width + 1] = floored[1], floored[width]
        if y < 0:
            continue
        above, here, below = ring[max(y - 1, 0) % 3], ring[y % 3], ring[min(y + 1, height - 1) % 3]
        first = y * width
        row, flags = pointers[first : first + width], flat[first : first + width]
        for x in range(width):
            lowest, step = above[x + 1], -width
            for value, way in ((here[x], -1), (here[x + 2], 1), (below[x + 1], width)):
                step = way if value < lowest else step
                lowest = min(value, lowest)
            row[x] = first + x + (step if lowest < here[x + 1] else 0)
            flags[x] = lowest == here[x + 1]


@jit
def _drain_plateaus(
    relief: Array, width: int, floor: int, flat: Array, starts: Array, pointers: Array
) -> None:
    """Point each plateau at its exit or, if it is a minimum, at its first pixel."""
    size = len(relief)
    roots = _components(flat, width, starts)
    exits = np.full(len(roots), _NO_EXIT, np.uint32)
    plateaus, count = np.empty(len(roots), np.uint32), np.uint64(0)
    for index in range(len(roots)):
        plateaus[count] = index
        count += np.uint64(flat[starts[index]])
    for run in plateaus[:count]:
        level = relief[starts[run]]
        if level <= floor:  # nothing is lower than the floor
            continue
        start, stop = np.int64(starts[run]), np.int64(starts[run + 1])
        best: Any = np.int64(exits[roots[run]])
        for at in range(start, stop):
            for beside in (at - width, at + width):
                if 0 <= beside < size and relief[beside] == level and not flat[beside]:
                    best = min(best, beside)
        if start > 0 and relief[start - 1] == level and start % width:
            best = min(best, start - 1)
        if stop < size and relief[stop] == level and stop % width:
            best = min(best, stop)
        exits[roots[run]] = best
    for run in plateaus[:count]:
        root = roots[run]
        target = starts[root] if exits[root] == _NO_EXIT else exits[root]
        pixel = np.uint64(starts[run])
        while pixel < starts[run + 1]:
            pointers[pixel] = target
            pixel += np.uint64(1)


@jit
def _jump_to_minima(pointers: Array, width: int) -> None:
    # Sweeps in the direction of the pointers resolve nearly every path without a branch.
    size = len(pointers)
    for first in range(0, size, width):
        row = pointers[first : first + width]
        for x in range(width):
            row[x] = pointers[row[x]]
        for x in range(width):
            back = np.uint64(width - 1 - x)
            row[back] = pointers[row[back]]
    for at in range(size):
        back = np.uint64(size - 1 - at)
        target = pointers[pointers[back]]
        while pointers[target] != target:
            target = pointers[target]
        pointers[back] = target


@jit
def _flood(relief: Array, floor: int, flat: Array, pointers: Array, scratch: Array) -> Array:
    """Point every pixel at its minimum, and give the starts of the runs that share one."""
    width = relief.shape[1]
    _point_downhill(relief, floor, pointers, flat)
    starts = _run_starts(flat, width, scratch)
    _drain_plateaus(relief.reshape(-1), width, floor, flat, starts, pointers)
    _jump_to_minima(pointers, width)
    return _run_starts(pointers, width, scratch)


@jit
def _number(starts: Array, runs: Array, areas: Array, out: Array) -> int:
    """Turn the pointers in `out` into labels. Meanwhile a minimum holds its label, negated."""
    for run in range(len(runs)):
        runs[run, 0], runs[run, 1] = starts[run], out[starts[run]]
    count = 0
    for run in range(len(runs)):
        minimum = np.uint32(runs[run, 1])
        fresh = out[minimum] >= 0
        areas[np.uint64(count)] = 0
        count += fresh
        number = runs[run, 1] = count * fresh - min(out[minimum], 0)
        out[minimum] = -number
        areas[np.uint64(number - 1)] += starts[run + 1] - starts[run]
    _paint(starts, runs[:, 1], out)
    return count
