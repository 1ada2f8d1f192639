"""Launches of kernels/tallies.cu."""

import numpy as np

from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.cuda._frames import runs_of, table_of
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.stacks import Stack

_EXTENT_WORDS = 10  # in the kernels' `Extent`


def extents(partitions: Partitions) -> Array:
    regions, grid = len(partitions.areas), blocks(len(partitions.runs))
    sums, out = cp.zeros((regions, _EXTENT_WORDS), np.int32), cp.empty((7, regions), np.int32)
    launch("tallies.add_extents", grid, THREADS, *runs_of(partitions), sums)
    arguments = sums, partitions.areas, regions, table_of(partitions.frames), out
    launch("tallies.write_extents", blocks(regions), THREADS, *arguments)
    return out


def totals(partitions: Partitions, values: Stack) -> Array:
    depth = values.values.shape[1]
    sums = cp.zeros((len(partitions.areas), depth), np.int32)
    source, grid = (values.values, table_of(values.frames)), blocks(len(partitions.runs) * depth)
    launch("tallies.totals", grid, THREADS, *runs_of(partitions), *source, depth, sums)
    return sums


def class_counts(partitions: Partitions, classes: Array, count: int) -> Array:
    counts = cp.zeros((len(partitions.areas), count), np.int32)
    arguments = partitions.labels, classes, len(classes), count, counts
    launch("tallies.class_counts", blocks(len(classes)), THREADS, *arguments)
    return counts
