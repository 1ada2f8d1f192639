"""Launches of kernels/context.cu."""

import numpy as np

from gpufacade.backend.contract import Array, RegionSet
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp

# As in the kernels.
_CHANNELS = 32
_REACH = 10
_TILE = 64
_VALUES = 16
_WARP = 32


def channels(image: Array) -> Array:
    height, width = image.shape[:2]
    grey = cp.empty((height + 2 * _REACH, width + 2 * _REACH, 1), np.uint8)
    launch("context.padded_grey", blocks(grey.size), THREADS, image, grey, height, width)
    out = cp.empty((height, width, _CHANNELS), np.uint8)
    planes = image, grey, integral(grey, 1), out
    launch("context.channels", blocks(height * width), THREADS, *planes, height, width)
    return out


def integral(values: Array, cell: int) -> Array:
    height, width, depth = values.shape
    rows, columns = -(-height // cell) + 1, -(-width // cell) + 1
    table = cp.empty((rows, columns, depth), np.int32)
    grid, length = blocks((rows - 1) * depth * _WARP), columns * depth
    launch("context.sum_along", grid, THREADS, values, table, height, width, depth, cell)
    launch("context.sum_down", blocks(length), THREADS, table, rows, length, depth)
    return table


def extents(regions: RegionSet) -> Array:
    count = len(regions)
    out = cp.empty((count, 8), np.int32)
    grid = blocks(count * _WARP)
    launch("context.extents", grid, THREADS, regions.offsets, regions.runs, out, count)
    return out


def box_means(
    table: Array, cell: int, shape: tuple[int, int], anchors: Array, boxes: Array, depth: int
) -> Array:
    out = cp.empty((len(anchors), len(boxes), depth), np.float32)
    sizes = *anchors.shape, len(boxes), depth, table.shape[2], cell, *shape
    launch("context.box_means", blocks(out.size), THREADS, table, anchors, boxes, out, *sizes)
    return out


def similar_sums(keys: Array, others: Array, values: Array) -> Array:
    count = keys.shape[1]
    out = cp.empty((values.shape[1], count), np.float32)
    sizes = count, *others.shape, values.shape[1]
    grid = -(-count // _TILE), -(-len(out) // _VALUES)
    launch("context.similar_sums", grid, _TILE, keys, others, values, out, *sizes)
    return out
