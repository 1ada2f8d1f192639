"""Launches of kernels/partition.cu."""

from typing import NamedTuple

import numpy as np

from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.cuda._frames import table_of, tiles_of
from gpufacade.backend.cuda._launch import STRETCH, THREADS, WARP, blocks, launch, warp_blocks
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import download
from gpufacade.backend.stacks import Frames, Stack

_TILE = WARP


class _Forest(NamedTuple):
    codes: Array
    parents: Array  # (layers, pixels)
    notes: Array  # at a root: first its plateau's exit, then its rank


def label(values: Array) -> Array:
    stack = Stack.of([values])
    forest = _equals_joined(stack)
    totals = _running_counts(forest, stack.frames)
    return _labels(forest, stack.frames, totals, None, None).reshape(values.shape)


def components(values: Stack) -> Partitions:
    return _partitions(_equals_joined(values), values.frames)


def watershed(reliefs: Array, frames: Frames, floors: Array) -> Partitions:
    forest = _joined("partition.join_downhill", frames, len(reliefs), reliefs, floors)
    codes, parents, exits = forest
    grid, places = blocks(reliefs.size, 4 * THREADS), (table_of(frames), len(frames))
    launch("partition.find_exits", grid, THREADS, codes, reliefs.size, *places, parents, exits)
    launch("partition.join_exits", grid, THREADS, codes, reliefs.size, exits, parents)
    return _partitions(forest, frames)


def _equals_joined(stack: Stack) -> _Forest:
    source = stack.values.view(np.uint8), stack.values.itemsize
    return _joined("partition.join_equals", stack.frames, 1, *source)


def _joined(kernel: str, frames: Frames, layers: int, *source: Array) -> _Forest:
    shape = layers, frames.pixels
    codes = cp.empty(4 * blocks(layers * frames.pixels, 4), np.uint8)  # read four at a time
    forest = _Forest(codes, cp.empty(shape, np.int32), cp.empty(shape, np.int32))
    tiles, first_tiles = tiles_of(frames, _TILE, _TILE)
    grid, places = (tiles, layers), (first_tiles, table_of(frames), len(frames))
    launch(kernel, grid, THREADS, *source, *places, *forest)
    launch("partition.join_tiles", grid, 2 * WARP, codes, *places, forest.parents)
    return forest


def _partitions(forest: _Forest, frames: Frames) -> Partitions:
    totals = _running_counts(forest, frames)
    ends = cp.empty((len(totals), len(frames) + 1), np.int64)
    grid = blocks(len(frames), WARP), len(totals)
    launch("partition.note_ends", grid, WARP, forest.notes, totals, *_places(frames), ends)
    (ends,) = download(ends)  # waits for the device
    photo_offsets, run_offsets = np.append(0, ends[:, :-1]), np.append(0, ends[:, -1])
    areas = cp.zeros(int(photo_offsets[-1]), np.int32)
    runs = cp.empty((int(run_offsets[-1]), 2), np.int32)
    labels = _labels(forest, frames, totals, runs, areas)
    return Partitions(frames, labels, photo_offsets, areas, run_offsets, runs)


def _places(frames: Frames) -> tuple[int, Array, int]:
    return frames.pixels, table_of(frames), len(frames)


def _running_counts(forest: _Forest, frames: Frames) -> Array:
    """(layers, stretches): the regions up to each stretch's end times 2^32, plus the runs."""
    codes, parents, ranks = forest
    grid = blocks(parents.size, 4 * THREADS)
    launch("partition.flatten", grid, THREADS, codes, parents.size, parents)
    layers, stretches = len(parents), blocks(frames.pixels, STRETCH)
    counts = cp.empty((layers, stretches), np.int64)
    arguments = parents, codes, *_places(frames), ranks, counts
    launch("partition.count_roots", (warp_blocks(stretches), layers), THREADS, *arguments)
    return cp.cumsum(counts.reshape(-1)).reshape(counts.shape)


def _labels(forest: _Forest, frames: Frames, totals: Array, runs: Array, areas: Array) -> Array:
    labels, (layers, stretches) = cp.empty_like(forest.parents), totals.shape
    arguments = forest.parents, forest.notes, totals, *_places(frames), labels, runs, areas
    launch("partition.write_labels", (warp_blocks(stretches), layers), THREADS, *arguments)
    return labels
