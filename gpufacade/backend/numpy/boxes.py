"""Summed-area tables, and the means over boxes that they give."""

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.jit import jit
from gpufacade.backend.numpy._vectors import (
    aligned,
    convert,
    load,
    load_some,
    splat,
    store,
    store_some,
)
from gpufacade.backend.stacks import Frames, Stack

_LANES = 8
_POINTS = 64  # whose means are turned on their side together


def integral(values: Stack, cell: int) -> Stack:
    """Summed-area tables of pictures with C uint8 channels, at the corners of square cells.

    Each is (⌈H / cell⌉ + 1, ⌈W / cell⌉ + 1, C) int32: entry (i, j) sums the first i × j cells.
    A picture has at most 2^23 pixels.
    """
    frames, depth = values.frames.cell_corners(cell), values.values.shape[1]
    tables = np.empty((frames.pixels, depth), np.int32)
    for picture, table in zip(values.pictures(), frames.split(tables), strict=True):
        columns = np.zeros(table.shape[1] * cell * depth + _LANES, np.int32)
        table[0] = 0
        _integral(picture.reshape(len(picture), -1), cell, columns, table)
        table[:, 0] = 0
    return Stack(frames, tables)


@jit
def _integral(values: Array, cell: int, columns: Array, table: Array) -> None:
    """Fill all but the table's first row and column. `columns` starts as zeros."""
    height, length = values.shape
    rows, corners, depth = table.shape
    for row in range(1, rows):
        for y in range((row - 1) * cell, min(row * cell, height)):
            for x in range(0, length, _LANES):
                added = convert(load_some(values, y * length + x, _LANES, length - x), np.int32)
                store(columns, x, load(columns, x, _LANES) + added)
        # The last channels go first: their spare lanes spill into what is written later.
        for channel in range((depth - 1) // _LANES * _LANES, -1, -_LANES):
            total, at = splat(0, np.int32, _LANES), channel
            for corner in range(1, corners):
                for _ in range(cell):
                    total += load(columns, at, _LANES)
                    at += depth
                to = (row * corners + corner) * depth + channel
                store_some(table, to, total, table.size - to)


def box_means(
    sums: Stack, cell: int, frames: Frames, points: Array, boxes: Array, table: Array
) -> None:
    """Write the means over boxes around (n,) int32 pixels into slots of a (slots, n) table.

    `sums` is the `integral` of pictures in `frames`. `boxes` is a host table of `steps.BoxMean`s.
    A box grows to whole cells and is cut to its picture. A mean is float32(sum) / float32(pixels),
    and -1 where no pixel is left.
    """
    photos, rows, columns = frames.locate(points)
    shapes, first_sums = np.array(frames.shapes)[photos], np.array(sums.frames.starts)[photos]
    places = np.column_stack([rows, columns, shapes, first_sums])
    cells = np.arange(max(map(max, frames.shapes)) + cell) // cell
    means = aligned((_POINTS, -(-sums.values.shape[1] // _LANES) * _LANES), np.float32)
    _box_means(sums.values, cell, cells, places, boxes, means, table)


@jit
def _box_means(
    sums: Array,
    cell: int,
    cells: Array,  # the cell of each row or column
    places: Array,  # each point's row and column, and its picture's height, width and first sum
    boxes: Array,
    means: Array,  # scratch
    table: Array,  # OUT
) -> None:
    channels = sums.shape[1]
    for first in range(0, len(places), _POINTS):
        count = min(_POINTS, len(places) - first)
        for box in range(len(boxes)):
            depth = boxes[box, 4]
            for point in range(count):
                row = np.uint64(first + point)
                y, x, height, width = places[row, 0], places[row, 1], places[row, 2], places[row, 3]
                top, left = max(y + boxes[box, 0], 0), max(x + boxes[box, 1], 0)
                bottom, right = min(y + boxes[box, 2], height), min(x + boxes[box, 3], width)
                to = point * means.shape[1]
                if bottom <= top or right <= left:
                    for channel in range(0, depth, _LANES):
                        store(means, to + channel, splat(-1, np.float32, _LANES))
                    continue
                top, bottom = cells[np.uint64(top)], cells[np.uint64(bottom + cell - 1)]
                left, right = cells[np.uint64(left)], cells[np.uint64(right + cell - 1)]
                rows = min(bottom * cell, height) - top * cell
                pixels = rows * (min(right * cell, width) - left * cell)
                pitch = cells[np.uint64(width + cell - 1)] + 1
                upper = (places[row, 4] + top * pitch) * channels
                lower = (places[row, 4] + bottom * pitch) * channels
                for channel in range(0, depth, _LANES):
                    near, far = left * channels + channel, right * channels + channel
                    room = sums.size - lower - far
                    total = load_some(sums, lower + far, _LANES, room)
                    total -= load_some(sums, lower + near, _LANES, room)
                    total -= load_some(sums, upper + far, _LANES, room)
                    total += load_some(sums, upper + near, _LANES, room)
                    store(means, to + channel, convert(total, np.float32) / pixels)
            for channel in range(depth):
                slot = np.uint64(boxes[box, 5] + channel)
                for point in range(count):
                    table[slot, np.uint64(first + point)] = means[point, channel]
