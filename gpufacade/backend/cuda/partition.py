"""Launches of kernels/partition.cu."""

from typing import NamedTuple

import numpy as np

from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.cuda._launch import STRETCH, THREADS, WARP, blocks, launch, warp_blocks
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import download

_TILE = WARP


class _Forest(NamedTuple):
    codes: Array
    parents: Array  # (planes, H, W)
    notes: Array  # at a root: first its plateau's exit, then its rank


def label(values: Array) -> Array:
    as_bytes = values.reshape(-1).view(np.uint8)
    forest = _joined("partition.join_equals", (1, *values.shape), as_bytes, values.itemsize)
    return _labels(forest, _running_counts(forest), None, None)[0]


def watershed(reliefs: Array, floors: Array) -> Partitions:
    codes, parents, exits = forest = _joined(
        "partition.join_downhill", reliefs.shape, reliefs, floors
    )
    pixels, width = reliefs.size, reliefs.shape[2]
    grid = blocks(pixels, 4 * THREADS)
    launch("partition.find_exits", grid, THREADS, codes, pixels, width, parents, exits)
    launch("partition.join_exits", grid, THREADS, codes, pixels, exits, parents)
    totals = _running_counts(forest)
    (ends,) = download(totals[:, -1])  # waits for the device
    region_offsets, run_offsets = np.divmod(np.append(0, ends), 1 << 32)
    areas = cp.zeros(int(region_offsets[-1]), np.int32)
    runs = cp.empty((int(run_offsets[-1]), 2), np.int32)
    labels = _labels(forest, totals, runs, areas)
    return Partitions(labels, region_offsets, areas, run_offsets, runs)


def _joined(kernel: str, shape: tuple[int, ...], *source: Array) -> _Forest:
    planes, height, width = shape
    codes = cp.empty(4 * blocks(planes * height * width, 4), np.uint8)  # read four at a time
    forest = _Forest(codes, cp.empty(shape, np.int32), cp.empty(shape, np.int32))
    grid = blocks(width, _TILE), blocks(height, _TILE), planes
    launch(kernel, grid, THREADS, *source, height, width, *forest)
    launch("partition.join_tiles", grid, 2 * WARP, codes, height, width, forest.parents)
    return forest


def _running_counts(forest: _Forest) -> Array:
    """(planes, stretches): the regions up to each stretch's end times 2^32, plus the runs."""
    codes, parents, ranks = forest
    planes, height, width = parents.shape
    grid = blocks(parents.size, 4 * THREADS)
    launch("partition.flatten", grid, THREADS, codes, parents.size, parents)
    counts = cp.empty((planes, blocks(height * width, STRETCH)), np.int64)
    arguments = parents, codes, height * width, width, ranks, counts
    launch("partition.count_roots", (warp_blocks(counts.shape[1]), planes), THREADS, *arguments)
    return cp.cumsum(counts.reshape(-1)).reshape(counts.shape)


def _labels(forest: _Forest, totals: Array, runs: Array, areas: Array) -> Array:
    planes, height, width = forest.parents.shape
    labels = cp.empty_like(forest.parents)
    arguments = forest.parents, forest.notes, totals, height * width, width, labels, runs, areas
    launch("partition.write_labels", (warp_blocks(totals.shape[1]), planes), THREADS, *arguments)
    return labels
