"""Resize in integers, so that a model sees the same pixels on every machine."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import MAX_SIDE, Array, RegionSet
from gpufacade.backend.stacks import Frames, Shape, Stack, nearest


def shape_with(pixels: int, shape: tuple[int, ...], step: int = 1) -> Shape:
    """The shape that has the proportions of `shape` and about that many pixels.

    Its sides are multiples of `step`.
    """
    factor = math.sqrt(pixels / (shape[0] * shape[1])) / step
    longest = max(min(pixels, MAX_SIDE) // step, 1)
    height, width = (min(max(round(side * factor), 1), longest) * step for side in shape[:2])
    return height, width


def frames_with(pixels: int | Sequence[int], frames: Frames, step: int = 1) -> Frames:
    """`shape_with` for each picture, with the same pixels for all or with its own."""
    areas = pixels if isinstance(pixels, Sequence) else [pixels] * len(frames)
    return Frames(shape_with(*own, step) for own in zip(areas, frames.shapes, strict=True))


def resized(values: Stack, frames: Frames, *, cubic: bool = True, mirrored: bool = False) -> Stack:
    """Pictures with C uint8 channels at other shapes, with left and right swapped if asked."""
    if values.frames.shapes == frames.shapes and not mirrored:
        return values
    return backend.resize.resample(values, frames, cubic, mirrored)


def resized_picture(picture: Array, shape: Shape, *, cubic: bool = True) -> Array:
    """`resized` for a single (H, W, C) picture."""
    return resized(Stack.of([picture]), Frames([shape]), cubic=cubic).pictures()[0]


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
