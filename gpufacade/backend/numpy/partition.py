"""Connected-component labelling: of equal values, and of a relief's lines of steepest descent."""

from typing import Any

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.jit import helper, jit
from gpufacade.backend.numpy._vectors import (
    aligned,
    bits_of,
    convert,
    either,
    load,
    load_some,
    maximum,
    minimum,
    splat,
    store,
    store_places,
    store_some,
    where,
)
from gpufacade.backend.stacks import Frames, Stack

_COMPARED = 64  # values compared with their neighbours at once
_FILLED = 16  # labels written at once
_LANES = 8
_NO_EXIT = np.iinfo(np.uint32).max
_STEPPED = 16  # pixels that are pointed downhill at once
_LANE_NUMBERS = np.arange(_STEPPED, dtype=np.int32)


def label(values: Array) -> Array:
    """Label the 4-connected areas of equal value in an (H, W) array of any integer type.

    Gives (H, W) int32: 0 where the value is 0, else 1..n in raster order of first pixels.
    """
    labels = np.empty(values.shape, np.int32)
    _number_equals(values, labels)
    return labels


def components(values: Stack) -> Partitions:
    """`label` for each picture of a stack of integers, as one layer."""
    labels = np.empty((1, values.frames.pixels), np.int32)
    planes = map(_equal_areas, values.pictures(), values.frames.split(labels[0]))
    return _partitions(values.frames, labels, list(planes))


def watershed(reliefs: Array, frames: Frames, floors: Array) -> Partitions:
    """Partition (layers, pixels) int64, whose values count as at least the (layers, photos) floors.

    A pixel joins its lowest 4-neighbour if that is lower (ties: up, left, right, down). Adjacent
    pixels that lack a lower neighbour form a plateau, which joins its first exit in raster order:
    an adjacent pixel of the same value that has a lower neighbour. The device is waited for once.
    """
    labels = np.empty(reliefs.shape, np.int32)
    planes = [
        plane
        for layer, own in enumerate(floors)
        for plane in zip(
            frames.split(reliefs[layer]), own, frames.split(labels[layer]), strict=True
        )
    ]
    return _partitions(frames, labels, threads.each(lambda plane: _watershed(*plane), planes))


def _bits(values: Array) -> Array:
    return values.reshape(-1).view(f"u{values.itemsize}")


def _starts_of(values: Array, scratch: Array | None = None) -> Array:
    """The first pixel of every row run of equal values, and then the number of pixels."""
    # NumPy asks for huge pages and Numba does not, so arrays are made outside the loops.
    starts = np.empty(values.size + _COMPARED, np.uint32) if scratch is None else scratch
    return starts[: _run_starts(_bits(values), values.shape[1], starts)]


def _areas_of(values: Array, starts: Array) -> tuple[Array, Array]:
    """The (m, 2) bounds of the runs whose value is not 0, and the first run of each one's area."""
    bounds, roots = np.empty((len(starts), 2), np.uint32), np.empty(len(starts), np.uint32)
    count = _join_runs(_bits(values), values.shape[1], starts, bounds, roots)
    return bounds[:count], roots[:count]


def _number_equals(values: Array, labels: Array) -> tuple[Array, Array]:
    """Fill one photo's labels. Gives the starts of its runs, and their labels."""
    starts = _starts_of(values)
    numbers = np.empty(len(starts) - 1, np.int32)
    _label(starts, *_areas_of(values, starts), numbers, labels.reshape(-1))
    return starts, numbers


def _equal_areas(values: Array, labels: Array) -> tuple[Array, Array]:
    """Fill one photo's labels, and give its areas and runs."""
    starts, numbers = _number_equals(values, labels)
    areas = np.bincount(numbers, np.diff(starts))[1:].astype(np.int32)
    return areas, np.column_stack([starts[:-1].view(np.int32), numbers])


def _watershed(relief: Array, floor: int, labels: Array) -> tuple[Array, Array]:
    """Fill one photo's labels, and give its areas and runs."""
    width, scratch = relief.shape[1], np.empty(relief.size + _COMPARED, np.uint32)
    pointers = labels.view(np.uint32)  # until the labels are painted over them
    flat = np.empty(relief.shape, np.uint8)
    ring = aligned((3, (width // _STEPPED + 3) * _STEPPED), np.int64)
    _point_downhill(relief, floor, ring, labels, flat)
    plateaus, roots = _areas_of(flat, _starts_of(flat, scratch))
    exits = np.full(len(roots), _NO_EXIT, np.uint32)
    planes = relief.reshape(-1), flat.reshape(-1), pointers.reshape(-1)
    _drain_plateaus(*planes, width, floor, plateaus, roots, exits)
    _jump_to_minima(pointers.reshape(-1))
    starts = _starts_of(pointers, scratch)
    runs, areas = np.empty((len(starts) - 1, 2), np.int32), np.empty(len(starts), np.int32)
    return areas[: _number(starts, runs, areas, labels.reshape(-1))].copy(), runs


def _partitions(frames: Frames, labels: Array, planes: list[tuple[Array, Array]]) -> Partitions:
    """Join the areas and runs of each photo of each layer, and let the labels count on."""
    areas, runs = zip(*planes, strict=True)
    photo_offsets, run_offsets = (np.cumsum([0, *map(len, parts)]) for parts in (areas, runs))
    for plane, own_runs in enumerate(runs):
        layer, photo = divmod(plane, len(frames))
        if photo:
            before = photo_offsets[plane] - photo_offsets[plane - photo]
            own_runs[:, 0] += frames.starts[photo]
            for numbers in (own_runs[:, 1], frames.split(labels[layer])[photo]):
                numbers[numbers > 0] += before
    run_offsets = run_offsets[:: len(frames)]
    return Partitions(frames, labels, photo_offsets, _joined(areas), run_offsets, _joined(runs))


def _joined(parts: tuple[Array, ...]) -> Array:
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


@jit
def _run_starts(values: Array, width: int, starts: Array) -> int:
    size, count, one = len(values), 0, np.uint64(1)
    for row in range(0, size, width):
        starts[count] = row
        count += 1
        for at in range(row + 1, row + width, _COMPARED):
            here = load_some(values, at, _COMPARED, size - at)
            bits = bits_of(here != load_some(values, at - 1, _COMPARED, size - at))
            if row + width - at < _COMPARED:
                bits &= (one << np.uint64(row + width - at)) - one
            count = store_places(starts, count, at, bits)
    starts[count] = size
    return count + 1


@helper
def _fill(out: Array, start: Any, stop: Any, value: int) -> None:
    """Fill a run. Its last block spills over, so the runs after it must be filled later."""
    while True:
        store_some(out, start, splat(value, np.int32, _FILLED), len(out) - start)
        start += _FILLED
        if start >= stop:
            return


@jit
def _join_runs(values: Array, width: int, starts: Array, bounds: Array, roots: Array) -> int:
    """Fill the arrays that `_areas_of` gives, and count their runs."""
    count = np.uint64(0)
    for index in range(len(starts) - 1):
        bounds[count, 0], bounds[count, 1], roots[count] = starts[index], starts[index + 1], count
        count += np.uint64(values[starts[index]] != 0)
    # Two cursors move through the runs a row apart, so that all runs that touch meet.
    above = run = np.uint64(0)
    while run < count:
        start, stop = np.int64(bounds[run, 0]) - width, np.int64(bounds[run, 1]) - width
        touch = (start < bounds[above, 1]) & (bounds[above, 0] < stop)
        if touch & (values[bounds[run, 0]] == values[bounds[above, 0]]):
            first, second = roots[above], roots[run]
            while roots[first] != first:
                roots[first] = roots[roots[first]]
                first = roots[first]
            while roots[second] != second:
                second = roots[second]
            roots[max(first, second)] = roots[run] = min(first, second)
        lead = np.int64(bounds[above, 1]) - stop
        above, run = above + np.uint64(lead <= 0), run + np.uint64(lead >= 0)
    for index in range(np.int64(count)):
        roots[index] = roots[roots[index]]
    return int(np.int64(count))


@jit
def _label(starts: Array, bounds: Array, roots: Array, numbers: Array, out: Array) -> None:
    """Number the runs and fill them. A root's entry in `roots` makes way for its label."""
    count = kept = 0
    for run in range(len(numbers)):
        numbers[run] = 0
        if kept < len(roots) and bounds[kept, 0] == starts[run]:
            root = roots[kept]
            count += root == kept
            roots[kept] = count
            numbers[run] = roots[root]
            kept += 1
        _fill(out, np.int64(starts[run]), np.int64(starts[run + 1]), numbers[run])


@jit
def _point_downhill(relief: Array, floor: int, ring: Array, pointers: Array, flat: Array) -> None:
    """Point each pixel at its lowest neighbour or itself. Flag it if that one is its equal."""
    height, width = relief.shape
    length = ring.shape[1]
    margin = _STEPPED  # before each row of the ring
    for y in range(-1, height):
        above, middle = max(y - 1, 0) % 3 * length + margin, y % 3 * length + margin
        below, next_row = (y + 1) % 3 * length + margin, min(y + 1, height - 1) * width
        ring[y % 3, margin - 1] = ring[y % 3, margin]
        ring[y % 3, margin + width] = ring[y % 3, margin + width - 1]
        for x in range(0, width, _STEPPED):
            at = next_row + x
            down = maximum(load_some(relief, at, _STEPPED, relief.size - at), floor)
            store(ring, below + x, down)
            if y < 0:
                continue
            up, left = load(ring, above + x, _STEPPED), load(ring, middle + x - 1, _STEPPED)
            own, right = load(ring, middle + x, _STEPPED), load(ring, middle + x + 1, _STEPPED)
            before, after = minimum(left, up), minimum(down, right)
            back = where(left < up, splat(-1, np.int32, _STEPPED), -width)
            on = where(down < right, splat(width, np.int32, _STEPPED), 1)
            lowest = minimum(after, before)
            step = where(lowest < own, where(after < before, on, back), 0)
            at = y * width + x  # spare lanes spill into the next row, which is written later
            store_some(pointers, at, load(_LANE_NUMBERS, 0, _STEPPED) + at + step, flat.size - at)
            store_some(flat, at, convert(lowest == own, np.uint8), flat.size - at)


@jit
def _drain_plateaus(
    relief: Array,
    flat: Array,
    pointers: Array,  # IN and OUT
    width: int,
    floor: int,
    plateaus: Array,  # with `roots`, from `_areas_of`
    roots: Array,
    exits: Array,  # scratch, all _NO_EXIT
) -> None:
    """Point each plateau at its exit or, if it is a minimum, at its first pixel."""
    size = len(relief)
    for run in range(len(roots)):
        level = relief[plateaus[run, 0]]
        if level <= floor:  # nothing is lower than the floor
            continue
        start, stop = np.int64(plateaus[run, 0]), np.int64(plateaus[run, 1])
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
    for run in range(len(roots)):
        root = roots[run]
        target = plateaus[root, 0] if exits[root] == _NO_EXIT else exits[root]
        for at in range(np.int64(plateaus[run, 0]), np.int64(plateaus[run, 1]), _LANES):
            if at + _LANES > size:
                store_some(pointers, at, splat(target, np.uint32, _LANES), plateaus[run, 1] - at)
                continue
            inside = load(_LANE_NUMBERS, 0, _LANES) < plateaus[run, 1] - at
            store(pointers, at, where(inside, target, load(pointers, at, _LANES)))


@jit
def _jump_to_minima(pointers: Array) -> None:
    # Sweeps in the direction of the pointers resolve nearly every path without a branch.
    size = len(pointers)
    for at in range(size):
        pointers[np.uint64(at)] = pointers[pointers[np.uint64(at)]]
    for at in range(size):
        back = np.uint64(size - 1 - at)
        target = pointers[pointers[back]]
        while pointers[target] != target:
            target = pointers[target]
        pointers[back] = target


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
        number = runs[run, 1] = either(fresh, count, -out[minimum])
        out[minimum] = -number
        areas[np.uint64(number - 1)] += starts[run + 1] - starts[run]
    for run in range(len(runs)):
        _fill(out, np.int64(starts[run]), np.int64(starts[run + 1]), runs[run, 1])
    return count
