"""Counts and sums for every region of `Partitions`, straight from their runs.

A photo has at most 2^23 pixels, and the label 0 is passed over.
"""

import numpy as np

from gpufacade.backend.contract import MAX_SIDE, Array, Partitions
from gpufacade.backend.jit import jit
from gpufacade.backend.numpy._vectors import convert, load, load_some, store
from gpufacade.backend.stacks import Stack, nearest

_LANES = 32


def extents(partitions: Partitions) -> Array:
    """(7, regions) int32: the top row, the left column, the row and the column after the last, the
    area, the number of runs, and the pixel at the mean row and mean column, both rounded down."""
    frames, counts = partitions.frames, np.diff(partitions.photo_offsets)
    found = np.zeros((len(partitions.areas), 7), np.int64)
    found[:, :2] = MAX_SIDE
    for layer, photo, runs in _planes(partitions):
        regions = found[partitions.region_offsets[layer] :]
        _extents(runs, frames.starts[photo], *frames.shapes[photo], regions)
    *box, run_count, row_sum, column_sum = found.T
    area, photos = partitions.areas, np.repeat(np.arange(len(counts)) % len(frames), counts)
    start, width = np.array(frames.starts)[photos], np.array(frames.shapes)[photos, 1]
    centre = start + row_sum // area * width + column_sum // (2 * area)
    return np.array([*box, area, run_count, centre], np.int32)


def totals(partitions: Partitions, values: Stack) -> Array:
    """The (regions, C) int32 sums of pictures with C uint8 channels, one for each photo.

    A coarser picture is stretched over its photo: a pixel reads the cell under its centre.
    """
    frames, depth = partitions.frames, values.values.shape[1]
    sums = np.zeros((len(partitions.areas), -(-depth // _LANES) * _LANES), np.int32)
    for layer, photo, runs in _planes(partitions):
        picture = values.pictures()[photo]
        rows, columns = map(nearest, picture.shape[:2], frames.shapes[photo])
        cells = rows * picture[0].size, columns * depth
        regions = sums[partitions.region_offsets[layer] :]
        _totals(runs, frames.starts[photo], picture, *cells, regions)
    return np.ascontiguousarray(sums[:, :depth])


def class_counts(partitions: Partitions, classes: Array, count: int) -> Array:
    """How many of each region's pixels have each class: (regions, count) int32.

    The partitions have one layer and no label 0. `classes` is (pixels,) int16, and -1 for void.
    """
    pairs = (partitions.labels[0] - 1).astype(np.int64) * count + classes
    counts = np.bincount(pairs[classes >= 0], minlength=len(partitions.areas) * count)
    return counts.astype(np.int32).reshape(-1, count)


def _planes(partitions: Partitions) -> list[tuple[int, int, Array]]:
    """Each layer and photo, with its runs."""
    planes = []
    for layer in range(len(partitions.run_offsets) - 1):
        runs = partitions.runs[slice(*partitions.run_offsets[layer : layer + 2])]
        cuts = np.searchsorted(runs[:, 0], np.array(partitions.frames.starts[1:-1], np.int32))
        planes += [(layer, photo, own) for photo, own in enumerate(np.split(runs, cuts))]
    return planes


@jit
def _extents(runs: Array, first_pixel: int, height: int, width: int, found: Array) -> None:
    y = x = 0
    for run in range(len(runs)):
        after = runs[run + 1, 0] - first_pixel if run + 1 < len(runs) else height * width
        stop = after - y * width
        if runs[run, 1]:
            region = np.uint64(runs[run, 1] - 1)
            found[region, 0], found[region, 1] = min(found[region, 0], y), min(found[region, 1], x)
            found[region, 2], found[region, 3] = y + 1, max(found[region, 3], stop)
            found[region, 4] += 1
            found[region, 5] += (stop - x) * y
            found[region, 6] += (stop - x) * (x + stop - 1)  # twice the sum of the columns
        y, x = (y + 1, 0) if stop == width else (y, stop)


@jit
def _totals(
    runs: Array,
    first_pixel: int,
    values: Array,
    rows: Array,  # with `columns`, the place in `values` of each pixel's cell
    columns: Array,
    sums: Array,  # OUT
) -> None:
    height, width = len(rows), len(columns)
    for channel in range(0, sums.shape[1], _LANES):
        y = x = 0
        for run in range(len(runs)):
            after = runs[run + 1, 0] - first_pixel if run + 1 < len(runs) else height * width
            stop = after - y * width
            if runs[run, 1]:
                to = (runs[run, 1] - 1) * sums.shape[1] + channel
                total = load(sums, to, _LANES)
                for column in range(x, stop):
                    at = rows[np.uint64(y)] + columns[np.uint64(column)] + channel
                    total += convert(load_some(values, at, _LANES, values.size - at), np.int32)
                store(sums, to, total)
            y, x = (y + 1, 0) if stop == width else (y, stop)
