"""Separable integer filters, which resize and smooth, and each pixel's winning class."""

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.numpy._jit import jit

_ROWS_FOR_A_THREAD = 128


def resample(values: Array, rows: Array, columns: Array) -> Array:
    """Filter (H, W, C) uint8 values down the columns, then along the rows: (h, w, C) uint8.

    `rows` is (h, taps, 2) and `columns` (w, taps, 2) int32: a source index, and a weight in units
    of 2^-14. The first pass drops 8 bits and the second 20, both rounding halves up, and the
    result is clipped to 0..255.
    """
    height, width, depth = values.shape
    out = np.empty((len(rows), len(columns) * depth), np.uint8)
    # With a tap for each channel the inner loop is long, however few the channels are.
    sources = (columns[:, :, 0].T[:, :, None] * depth + np.arange(depth)).astype(np.uint32)
    sources = np.ascontiguousarray(sources.reshape(columns.shape[1], -1))
    weights = np.ascontiguousarray(np.repeat(columns[:, :, 1].T, depth, axis=1))
    flat = values.reshape(height, width * depth)
    threads.split(
        lambda start, stop: _resample(flat, rows[start:stop], sources, weights, out[start:stop]),
        len(rows),
        _ROWS_FOR_A_THREAD,
    )
    return out.reshape(len(rows), len(columns), depth)


@jit
def _resample(values: Array, rows: Array, sources: Array, weights: Array, out: Array) -> None:
    line = np.empty(values.shape[1], np.int32)
    total = np.empty(out.shape[1], np.int32)
    for y in range(len(out)):
        line[:] = 1 << 7
        for tap in range(rows.shape[1]):
            source, weight = values[rows[y, tap, 0]], rows[y, tap, 1]
            for x in range(len(line)):
                line[x] += weight * source[x]
        for x in range(len(line)):
            line[x] >>= 8
        total[:] = 1 << 19
        for tap in range(len(sources)):
            for x in range(len(total)):
                total[x] += weights[tap, x] * line[sources[tap, x]]
        for x in range(len(total)):
            out[y, x] = min(max(total[x] >> 20, 0), 255)


def winners(scores: Array) -> tuple[Array, Array]:
    """Of (H, W, K) uint8 scores, the first highest class and its score: two (H, W) uint8."""
    classes, best = np.empty(scores.shape[:2], np.uint8), np.empty(scores.shape[:2], np.uint8)
    _winners(scores.reshape(-1, scores.shape[2]), classes.reshape(-1), best.reshape(-1))
    return classes, best


@jit
def _winners(scores: Array, classes: Array, best: Array) -> None:
    for pixel in range(len(scores)):
        top = 0
        for k in range(scores.shape[1]):
            top = max(top, scores[pixel, k] << 8 | 255 - k)
        classes[pixel], best[pixel] = 255 - (top & 255), top >> 8
