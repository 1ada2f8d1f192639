"""Launches of kernels/patches.cu."""

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._frames import table_of
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.stacks import Frames, Stack


def cut(images: Stack, cells: Array, side: int) -> Array:
    out = cp.empty((*cells.shape, side * side * 3), np.uint8)
    arguments = images.values, table_of(images.frames), cells, *cells.shape, side, out
    launch("patches.cut_patches", blocks(out.size // 3), THREADS, *arguments)
    return out


def taps(sources: Frames, targets: Frames, cells: Array, cubic: bool) -> tuple[Array, Array]:
    count = 4 if cubic else 2
    shape = *cells.shape, count * count
    rows, shares = cp.empty(shape, np.int32), cp.empty(shape, np.float32)
    arguments = table_of(sources), table_of(targets), cells, *cells.shape, count, rows, shares
    launch("patches.grid_taps", blocks(rows.size), THREADS, *arguments)
    return rows, shares


def refit(values: Stack, frames: Frames) -> Stack:
    depth = values.values.shape[1]
    out = cp.empty((frames.pixels, depth), np.uint8)
    tables = table_of(values.frames), table_of(frames), len(frames)
    launch("patches.refit", blocks(len(out)), THREADS, values.values, depth, *tables, out)
    return Stack(frames, out)
