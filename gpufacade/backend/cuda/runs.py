"""Launches of kernels/runs.cu."""

import numpy as np

from gpufacade.backend.contract import UNPAINTED, Array, Partitions, RegionSet
from gpufacade.backend.cuda._frames import runs_of, table_of
from gpufacade.backend.cuda._launch import STRETCH, THREADS, blocks, launch, warp_blocks
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import download
from gpufacade.backend.stacks import Frames


def encode(labels: Array) -> tuple[Array, Array]:
    flat = labels.reshape(-1)
    source = flat.view(np.uint8), flat.itemsize, labels.shape[1]
    firsts, runs = _picked("runs.encode", flat.size, *source)
    return flat[firsts], runs


def collect(partitions: Partitions, slots: Array) -> tuple[Array, Array]:
    return _picked("runs.collect", len(partitions.runs), *runs_of(partitions), slots)


def group(keys: Array, runs: Array, count: int, shape: tuple[int, int]) -> RegionSet:
    offsets, grouped = cp.zeros(count + 1, np.int32), cp.empty_like(runs)
    if count:
        order = cp.argsort(keys)  # CuPy's sort is stable, and waits for the device
        arguments = keys, runs, order, len(keys), offsets, grouped
        launch("runs.group", blocks(len(keys)), THREADS, *arguments)
    return RegionSet(shape, offsets, grouped)


def lowest_ranks(regions: RegionSet, ranks: Array, frames: Frames) -> Array:
    out = cp.full(frames.pixels, UNPAINTED, np.int32)
    places = table_of(frames), len(frames)
    arguments = regions.offsets, regions.runs, len(regions), ranks, *places, out
    launch("runs.lowest_ranks", warp_blocks(len(regions.runs)), THREADS, *arguments)
    return out


def best_fits(regions: RegionSet, areas: Array, others: RegionSet, other_areas: Array) -> Array:
    fits = cp.empty(len(regions), np.int32)
    own = regions.offsets, regions.runs, areas, len(regions)
    theirs = others.offsets, others.runs, other_areas, len(others)
    launch("runs.best_fits", warp_blocks(len(regions)), THREADS, *own, *theirs, fits)
    return fits


def _picked(kernel: str, items: int, *source: Array) -> tuple[Array, Array]:
    """Run a kernel once to count the runs that it picks, and again for their numbers and spans."""
    counts = cp.empty(blocks(items, STRETCH), np.int32)
    grid = warp_blocks(len(counts))
    launch(kernel, grid, THREADS, *source, items, counts, None, None, None)
    totals = cp.cumsum(counts, dtype=np.int32)
    picked = int(download(totals[-1:])[0][0])  # waits for the device
    numbers, runs = cp.empty(picked, np.int32), cp.empty((picked, 3), np.int32)
    launch(kernel, grid, THREADS, *source, items, None, totals, numbers, runs)
    return numbers, runs
