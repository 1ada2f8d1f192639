"""Launches of kernels/polygons.cu."""

import numpy as np

from gpufacade.backend.contract import Array, Polygons, RegionSet
from gpufacade.backend.cuda._launch import THREADS, WARP, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import download

_WORDS = 36  # of scratch for each run, as in the kernels
# Threads; the fewest and the most runs of the regions that get them; the most in shared memory.
_TEAMS = ((4 * WARP, 33, 2**31 - 1, 160), (WARP, 1, 32, 32))


def trace(regions: RegionSet, tolerance: float, merge_tolerance: float) -> Polygons:
    count = len(regions)
    scratch, sizes = cp.empty((len(regions.runs), _WORDS), np.int32), cp.zeros(count + 1, np.int32)
    limits = tolerance * tolerance, merge_tolerance * merge_tolerance
    for threads, *team in _TEAMS:
        arguments = regions.offsets, regions.runs, *team, *limits, scratch, sizes
        launch("polygons.trace", count, threads, *arguments, shared=4 * _WORDS * team[-1])
    offsets = cp.cumsum(sizes, dtype=np.int32)
    total = int(download(offsets[-1:])[0][0])  # waits for the device
    vertices = cp.empty((total, 2), np.int32)
    source = regions.offsets, scratch, offsets, count
    launch("polygons.gather_vertices", blocks(total), THREADS, *source, vertices)
    return Polygons(offsets, vertices)


def tally_edges(polygons: Polygons, axes: Array, sine_squared: float) -> Array:
    tallies = cp.zeros((len(axes), 5, 2), np.int64)
    arguments = *polygons, len(axes), axes, sine_squared, tallies
    launch("polygons.tally_edges", blocks(len(polygons.vertices)), THREADS, *arguments)
    return tallies
