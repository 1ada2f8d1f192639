"""Launches of kernels/resize.cu."""

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp


def resample(values: Array, rows: Array, columns: Array) -> Array:
    height, (width, depth) = len(rows), values.shape[1:]
    lines = cp.empty((height, width, depth), np.int16)
    out = cp.empty((height, len(columns), depth), np.uint8)
    sizes = height, width * depth, rows.shape[1]
    launch("resize.filter_down", blocks(lines.size), THREADS, values, rows, lines, *sizes)
    across = height, width, len(columns), depth, columns.shape[1]
    launch("resize.filter_along", blocks(out.size), THREADS, lines, columns, out, *across)
    return out


def winners(scores: Array) -> tuple[Array, Array]:
    classes, best = cp.empty(scores.shape[:2], np.uint8), cp.empty(scores.shape[:2], np.uint8)
    sizes = best.size, scores.shape[2]
    launch("resize.winners", blocks(best.size), THREADS, scores, classes, best, *sizes)
    return classes, best
