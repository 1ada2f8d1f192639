"""Resize pictures in integers.

The filter is Catmull-Rom's or a linear one, widened when it shrinks so that nothing aliases.
`_taps` defines its weights, in units of 2^-14. It runs down the columns, dropping 8 bits, and then
along the rows, dropping 20. Both round halves up, and the result is clipped to 0..255.
"""

import math
from functools import lru_cache, partial

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.jit import helper, jit
from gpufacade.backend.numpy._vectors import (
    convert,
    load,
    load_some,
    maximum,
    minimum,
    splat,
    store,
    store_some,
)
from gpufacade.backend.stacks import Frames, Stack, nearest

_ONE = 1 << 14
_LANES = 8
_LINE_LANES = 32
_ROWS_FOR_A_THREAD = 128


def resample(values: Stack, frames: Frames, cubic: bool, mirrored: bool) -> Stack:
    """Pictures with C uint8 channels at the shapes of `frames`, with left and right swapped if
    `mirrored`."""
    out = np.empty((frames.pixels, values.values.shape[1]), np.uint8)

    def fill(picture: Array, own: Array, start: int, stop: int) -> None:
        rows = _taps(picture.shape[0], own.shape[0], cubic)[start:stop]
        columns = _taps(picture.shape[1], own.shape[1], cubic)
        columns = columns[::-1].copy() if mirrored else columns
        _resample(picture, rows, columns, _line_for(picture), own[start:stop])

    for picture, own in zip(values.pictures(), frames.split(out), strict=True):
        threads.split(partial(fill, picture, own), len(own), _ROWS_FOR_A_THREAD)
    return Stack(frames, out)


def winners(scores: Stack, frames: Frames) -> tuple[Array, Array]:
    """Of K uint8 scores, resized linearly: the first highest class and its score, at each pixel of
    `frames`. Both are (pixels,) uint8."""
    classes, best = np.empty((2, frames.pixels), np.uint8)

    def fill(picture: Array, own: Array, own_best: Array, start: int, stop: int) -> None:
        rows = _taps(picture.shape[0], own.shape[0], False)[start:stop]
        spans = _spans(picture.shape[1], own.shape[1])
        _winners(picture, rows, *spans, _line_for(picture), own[start:stop], own_best[start:stop])

    for planes in zip(scores.pictures(), frames.split(classes), frames.split(best), strict=True):
        threads.split(partial(fill, *planes), len(planes[1]), _ROWS_FOR_A_THREAD)
    return classes, best


def nearest_pixels(source: Frames, target: Frames, mirrored: bool) -> Array:
    """For each target pixel, as int32, the source pixel under its centre.

    If `mirrored`, the sources are read with left and right swapped.
    """
    out = np.empty(target.pixels, np.int32)
    for (height, width), start, own in zip(
        source.shapes, source.starts, target.split(out), strict=False
    ):
        rows, columns = map(nearest, (height, width), own.shape)
        own[:] = (start + rows * width)[:, None] + (width - 1 - columns if mirrored else columns)
    return out


@lru_cache(maxsize=64)
def _taps(source: int, target: int, cubic: bool) -> Array:
    """(target, taps, 2) int32: a source index and its weight. Each row's weights sum to _ONE."""
    stretch = max(source / target, 1.0)
    reach = stretch * (2 if cubic else 1)
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    sources = np.floor(centres - reach)[:, None] + 1 + np.arange(math.ceil(2 * reach))
    x = np.abs(sources - centres[:, None]) / stretch
    if cubic:
        near, far = (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
        weights = np.where(x < 1, near, np.where(x < 2, far, 0))
    else:
        weights = np.maximum(1 - x, 0)
    # What lies past the borders is left out. Rounding the running sum keeps the total exact.
    inside = (sources >= 0) & (sources < source)
    running = np.cumsum(np.where(inside, np.rint(weights * (1 << 20)), 0).astype(np.int64), axis=1)
    scaled = (2 * _ONE * running + running[:, -1:]) // (2 * running[:, -1:])
    pairs = [np.clip(sources, 0, source - 1), np.diff(scaled, axis=1, prepend=0)]
    return np.stack(pairs, axis=2).astype(np.int32)


@lru_cache(maxsize=16)
def _spans(source: int, target: int) -> tuple[Array, Array, Array]:
    """Linear taps, for spans of at most _LANES target columns that read the same source columns.

    Gives each span's first column and then `target`, the (spans, taps) sources, and the
    (spans, taps, _LANES) weights.
    """
    sources, weights = _taps(source, target, False).transpose(2, 0, 1)
    changes = np.flatnonzero((np.diff(sources, axis=0, prepend=-1) != 0).any(axis=1))
    columns = np.arange(target)
    since_change = columns - np.repeat(changes, np.diff(changes, append=target))
    firsts = columns[since_change % _LANES == 0]
    lanes = np.minimum(firsts[:, None] + np.arange(_LANES), target - 1)
    return np.append(firsts, target), sources[firsts], weights[lanes].transpose(0, 2, 1).copy()


def _line_for(picture: Array) -> Array:
    return np.empty(picture[0].size + _LINE_LANES, np.int32)


@helper
def _filter_down(picture: Array, rows: Array, y: int, line: Array) -> None:
    length = picture.shape[1] * picture.shape[2]
    for x in range(0, length, _LINE_LANES):
        total = splat(1 << 7, np.int32, _LINE_LANES)
        for tap in range(rows.shape[1]):
            values = load_some(picture, rows[y, tap, 0] * length + x, _LINE_LANES, length - x)
            total += convert(values, np.int32) * rows[y, tap, 1]
        store(line, x, total >> 8)


@jit
def _resample(picture: Array, rows: Array, columns: Array, line: Array, out: Array) -> None:
    height, width, depth = out.shape
    for y in range(height):
        _filter_down(picture, rows, y, line)
        # A lane for each channel. Spare lanes spill into the next pixel, which is written later.
        for x in range(width):
            for channel in range(0, depth, _LANES):
                total = splat(1 << 19, np.int32, _LANES)
                for tap in range(columns.shape[1]):
                    at = columns[x, tap, 0] * depth + channel
                    total += load(line, at, _LANES) * columns[x, tap, 1]
                levels = convert(minimum(maximum(total >> 20, 0), 255), np.uint8)
                to = (y * width + x) * depth + channel
                store_some(out, to, levels, out.size - to)


@jit
def _winners(
    scores: Array,
    rows: Array,
    firsts: Array,  # with `sources` and `weights`, from `_spans`
    sources: Array,
    weights: Array,
    line: Array,  # scratch
    classes: Array,  # OUT
    best: Array,  # OUT
) -> None:
    height, width = classes.shape
    depth, taps = scores.shape[2], sources.shape[1]
    for y in range(height):
        _filter_down(scores, rows, y, line)
        for span in range(len(sources)):
            # Below the score is 255 - class, so that the first class wins a tie.
            leader = splat(0, np.int32, _LANES)
            for k in range(depth):
                total = splat(1 << 19, np.int32, _LANES)
                for tap in range(taps):
                    score = line[np.uint64(sources[span, tap] * depth + k)]
                    total += load(weights, (span * taps + tap) * _LANES, _LANES) * score
                leader = maximum(leader, total >> 20 << 8 | 255 - k)
            to = y * width + firsts[span]  # spare lanes spill into what is written later
            store_some(classes, to, convert(255 - (leader & 255), np.uint8), classes.size - to)
            store_some(best, to, convert(leader >> 8, np.uint8), best.size - to)
