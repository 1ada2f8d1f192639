"""Launches of kernels/boxes.cu."""

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._frames import shared_out, table_of
from gpufacade.backend.cuda._launch import THREADS, WARP, blocks, launch, warp_blocks
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import resident
from gpufacade.backend.stacks import Frames, Stack

# As in the kernels.
_BANDS = 8
_POINTS = 128


def integral(values: Stack, cell: int) -> Stack:
    frames, depth = values.frames.cell_corners(cell), values.values.shape[1]
    tables = cp.empty((frames.pixels, depth), np.int32)
    places = table_of(frames), len(frames), depth
    source, grid = (values.values, table_of(values.frames)), warp_blocks(frames.tops[-1] * depth)
    launch("boxes.sum_along", grid, THREADS, *source, *places, cell, tables)
    grid, first_blocks = shared_out(blocks(width * depth, WARP) for _, width in frames.shapes)
    launch("boxes.sum_down", grid, _BANDS * WARP, first_blocks, *places, tables)
    return Stack(frames, tables)


def box_means(
    sums: Stack, cell: int, frames: Frames, points: Array, boxes: Array, table: Array
) -> None:
    source = sums.values, table_of(sums.frames), sums.values.shape[1], cell
    places = table_of(frames), len(frames), points, len(points)
    grid = blocks(len(points), _POINTS), len(boxes)
    launch("boxes.box_means", grid, _POINTS, *source, *places, resident(boxes), table)
