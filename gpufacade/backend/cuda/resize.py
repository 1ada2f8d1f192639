"""Launches of kernels/resize.cu."""

import math

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._frames import table_of
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import upload
from gpufacade.backend.stacks import Frames, Stack


def resample(values: Stack, frames: Frames, cubic: bool, mirrored: bool) -> Stack:
    source, depth = values.frames, values.values.shape[1]
    taps = _taps(source, frames, cubic)
    pairs = zip(frames.shapes, source.shapes, strict=True)
    between = Frames((height, width) for (height, _), (_, width) in pairs)
    lines = cp.empty((between.pixels, depth), np.int16)
    down = values.values, depth, table_of(source), table_of(between), len(frames)
    launch("resize.filter_down", blocks(len(lines)), THREADS, *down, *taps, lines)
    out = cp.empty((frames.pixels, depth), np.uint8)
    along = lines, depth, table_of(between), table_of(frames), len(frames)
    launch("resize.filter_along", blocks(len(out)), THREADS, *along, *taps, mirrored, out)
    return Stack(frames, out)


def winners(scores: Stack, frames: Frames) -> tuple[Array, Array]:
    classes, best = cp.empty(frames.pixels, np.uint8), cp.empty(frames.pixels, np.uint8)
    source = scores.values, scores.values.shape[1], table_of(scores.frames)
    target = table_of(frames), len(frames), *_taps(scores.frames, frames, False)
    launch("resize.winners", blocks(frames.pixels), THREADS, *source, *target, classes, best)
    return classes, best


def nearest_pixels(source: Frames, target: Frames, mirrored: bool) -> Array:
    out = cp.empty(target.pixels, np.int32)
    arguments = table_of(source), table_of(target), len(target), mirrored, out
    launch("resize.nearest_pixels", blocks(len(out)), THREADS, *arguments)
    return out


def _taps(source: Frames, target: Frames, cubic: bool) -> tuple[Array, Array]:
    """The kernels' tables of axes and of taps. In a folder of mixed sizes no two photos share
    their taps, and making them on the host would hold up the launches."""
    rows, indices, taps = [], 0, 0
    for shapes in zip(source.shapes, target.shapes, strict=True):
        for old, new in zip(*shapes, strict=True):
            count = math.ceil(max(old / new, 1.0) * (4 if cubic else 2))
            rows.append((old, new, count, indices, taps))
            indices, taps = indices + new, taps + new * count
    axes = upload(np.array([*rows, (0, 0, 0, indices, taps)], np.int32))
    table = cp.empty((taps, 2), np.int32)
    launch("resize.make_taps", blocks(indices), THREADS, axes, len(rows), cubic, table)
    return axes, table
