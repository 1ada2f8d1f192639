"""Make, move, pick from and paint sets of regions."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array, Partitions, RegionSet
from gpufacade.backend.stacks import Frames, Stack


def from_labels(labels: Array, background: int | None = None) -> tuple[RegionSet, Array]:
    """A region on the back end for each value of an (H, W) integer array, and those values."""
    xp = backend.xp
    values, runs = backend.runs.encode(backend.device.upload(labels))
    limits = np.iinfo(labels.dtype)
    if background is not None and limits.min <= background <= limits.max:
        kept = xp.flatnonzero(values != background)  # waits for the device
        values, runs = values[kept], runs[kept]
    present, keys = xp.unique(values, return_inverse=True)  # waits for the device
    return backend.runs.group(keys.astype(np.int32), runs, len(present), labels.shape), present


def from_partitions(partitions: Partitions) -> RegionSet:
    """Every region of every layer, in the photos stacked top to bottom."""
    count = len(partitions.areas)
    keys, runs = backend.runs.collect(partitions, backend.xp.arange(count, dtype=np.int32))
    return backend.runs.group(keys, runs, count, partitions.frames.tall_shape)


def to_host(regions: RegionSet) -> RegionSet:
    return RegionSet(regions.shape, *backend.device.download(regions.offsets, regions.runs))


def to_backend(regions: RegionSet) -> RegionSet:
    return RegionSet(regions.shape, *map(backend.device.upload, (regions.offsets, regions.runs)))


def areas(regions: RegionSet) -> Array:
    """The number of pixels of each region, as int64, wherever the set is."""
    lengths = (regions.runs[:, 2] - regions.runs[:, 1]).astype(np.int64)
    totals, firsts = lengths.cumsum(), regions.offsets[:-1]
    return totals[regions.offsets[1:] - 1] - totals[firsts] + lengths[firsts]


def paint(regions: RegionSet, values: Array, canvas: Stack) -> Stack:
    """The canvas with each region's value over it; the smallest region, then the first, wins."""
    xp, count = backend.xp, len(regions)
    if not count:
        return canvas
    indices = xp.arange(count, dtype=np.int32)
    order = xp.argsort(areas(regions) * count + indices)
    ranks = xp.empty(count, np.int32)
    ranks[order] = indices
    lowest = backend.runs.lowest_ranks(regions, ranks, canvas.frames)
    painted = values[order][xp.minimum(lowest, count - 1)]
    return Stack(canvas.frames, xp.where(lowest < count, painted, canvas.values))


def concatenate(sets: Sequence[RegionSet]) -> RegionSet:
    """The regions of one or more host sets of the same shape."""
    sizes = np.concatenate([[0], *(np.diff(regions.offsets) for regions in sets)])
    runs = np.concatenate([regions.runs for regions in sets])
    return RegionSet(sets[0].shape, np.cumsum(sizes, dtype=np.int32), runs)


def stacked(sets: Sequence[RegionSet]) -> RegionSet:
    """The regions of one or more photos' host sets, in the photos stacked top to bottom."""
    frames = Frames(regions.shape for regions in sets)
    moved = [
        RegionSet(
            frames.tall_shape, regions.offsets, regions.runs + np.array([top, 0, 0], np.int32)
        )
        for regions, top in zip(sets, frames.tops, strict=False)
    ]
    return concatenate(moved)


def unstacked(regions: RegionSet, frames: Frames) -> list[RegionSet]:
    """The inverse of `stacked`, for a host set that lists its regions photo after photo."""
    firsts = np.searchsorted(regions.runs[regions.offsets[:-1], 0], frames.tops)
    found = []
    for shape, top, (first, stop) in zip(
        frames.shapes, frames.tops, pairwise(firsts), strict=False
    ):
        offsets = regions.offsets[first : stop + 1]
        runs = regions.runs[offsets[0] : offsets[-1]] - np.array([top, 0, 0], np.int32)
        found.append(RegionSet(shape, offsets - offsets[0], runs))
    return found


def boxes(regions: RegionSet) -> NDArray[np.int32]:
    """Of a host set, (n, 4): top, left, row after the last, column after the last."""
    rows, starts, stops = regions.runs.T
    firsts, lasts = regions.offsets[:-1], regions.offsets[1:] - 1
    left, right = np.minimum.reduceat(starts, firsts), np.maximum.reduceat(stops, firsts)
    return np.stack([rows[firsts], left, rows[lasts] + 1, right], axis=1)


def take(regions: RegionSet, indices: Any) -> RegionSet:
    """Some regions of a host set, by their indices or by a boolean mask."""
    firsts, sizes = regions.offsets[:-1][indices], np.diff(regions.offsets)[indices]
    offsets = np.cumsum(np.concatenate([[0], sizes]), dtype=np.int32)
    picked = np.repeat(firsts - offsets[:-1], sizes) + np.arange(offsets[-1])
    return RegionSet(regions.shape, offsets, regions.runs[picked])


def mask(regions: RegionSet, index: int) -> NDArray[np.bool_]:
    """One region of a host set as an (H, W) boolean image."""
    rows, starts, stops = take(regions, [index]).runs.T
    height, width = regions.shape
    bounds = (rows * width + np.stack([starts, stops])).T.reshape(-1)
    lengths = np.diff(bounds, prepend=0, append=height * width)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(height, width)
