"""Resize and smooth in integers, so that a model sees the same pixels on every machine."""

import math
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import MAX_SIDE, Array, RegionSet

Shape: TypeAlias = tuple[int, int]
Taps: TypeAlias = NDArray[np.int32]

_ONE = 1 << 14


def shape_with(pixels: int, shape: tuple[int, ...]) -> Shape:
    """The shape that has the proportions of `shape` and about that many pixels."""
    height, width = shape[:2]
    factor = math.sqrt(pixels / (height * width))
    longest = min(pixels, MAX_SIDE)
    return min(max(round(height * factor), 1), longest), min(max(round(width * factor), 1), longest)


def nearest(source: int, target: int) -> NDArray[np.int64]:
    """The source index under the centre of each target index."""
    return (2 * np.arange(target, dtype=np.int64) + 1) * source // (2 * target)


@lru_cache(maxsize=32)
def resizing_taps(source: int, target: int, *, cubic: bool) -> Taps:
    """Catmull-Rom or linear interpolation, widened when it shrinks so that nothing aliases."""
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
    return _taps(sources, np.rint(weights * (1 << 20)), source)


@lru_cache(maxsize=32)
def _smoothing_taps(size: int, radius: int) -> Taps:
    offsets = np.arange(-radius, radius + 1)
    sources = np.arange(size)[:, None] + offsets
    return _taps(sources, np.broadcast_to(radius + 1 - np.abs(offsets), sources.shape), size)


def _taps(sources: NDArray[Any], weights: NDArray[Any], size: int) -> Taps:
    """Leave out what lies past the borders, and scale each row of whole weights to sum to _ONE."""
    inside = (sources >= 0) & (sources < size)
    running = np.cumsum(np.where(inside, weights, 0).astype(np.int64), axis=1)
    scaled = (2 * _ONE * running + running[:, -1:]) // (2 * running[:, -1:])
    pairs = [np.clip(sources, 0, size - 1), np.diff(scaled, axis=1, prepend=0)]
    return np.stack(pairs, axis=2).astype(np.int32)


def filtered(values: Array, rows: Taps, columns: Taps) -> Array:
    """(H, W, C) uint8 values through the taps of each axis."""
    upload = backend.device.upload
    return backend.resize.resample(values, upload(rows), upload(columns))


def resized(values: Array, shape: Shape, *, cubic: bool = True, mirrored: bool = False) -> Array:
    """(H, W, C) uint8 values at another shape, with left and right swapped if asked."""
    height, width = values.shape[:2]
    if (height, width) == shape and not mirrored:
        return values
    columns = resizing_taps(width, shape[1], cubic=cubic)
    rows = resizing_taps(height, shape[0], cubic=cubic)
    return filtered(values, rows, columns[::-1] if mirrored else columns)


def smoothed(values: Array, radius: int) -> Array:
    """(H, W, C) uint8 values under a triangular filter."""
    height, width = values.shape[:2]
    return filtered(values, _smoothing_taps(height, radius), _smoothing_taps(width, radius))


def resized_regions(regions: RegionSet, shape: Shape) -> tuple[RegionSet, NDArray[np.int64]]:
    """A host set at another shape, by `nearest`, and the indices of the regions that are left."""
    rows, columns = map(nearest, regions.shape, shape)
    owners = np.repeat(np.arange(len(regions)), np.diff(regions.offsets))
    tops, bottoms = (np.searchsorted(rows, regions.runs[:, 0], side) for side in ("left", "right"))
    spans = np.searchsorted(columns, regions.runs[:, 1:])
    copies = (bottoms - tops) * (spans[:, 0] < spans[:, 1])
    sources = np.repeat(np.arange(len(copies)), copies)
    new_rows = np.arange(len(sources)) - np.repeat(np.cumsum(copies) - copies - tops, copies)
    runs = np.column_stack([owners[sources], new_rows, spans[sources]])
    runs = runs[np.lexsort(runs.T[::-1])]
    # Runs that have come to touch become one.
    joined = (runs[1:, :2] == runs[:-1, :2]).all(axis=1) & (runs[1:, 2] == runs[:-1, 3])
    starts, ends = np.ones((2, len(runs)), bool)
    starts[1:] = ends[:-1] = ~joined
    runs = np.column_stack([runs[starts, :3], runs[ends, 3]])
    left, firsts = np.unique(runs[:, 0], return_index=True)
    offsets = np.append(firsts, len(runs)).astype(np.int32)
    return RegionSet(shape, offsets, runs[:, 1:].astype(np.int32)), left


def sampled(plane: Array, shape: Shape) -> Array:
    """An (H, W) plane on the back end at another shape, by `nearest`."""
    rows, columns = (
        backend.device.upload(nearest(*sizes)) for sizes in zip(plane.shape, shape, strict=True)
    )
    return backend.xp.take(backend.xp.take(plane, rows, axis=0), columns, axis=1)
