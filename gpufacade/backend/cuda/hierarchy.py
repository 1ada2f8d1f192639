"""Launches of kernels/hierarchy.cu."""

import numpy as np

from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.cuda._launch import STEPS, THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import upload


def best_overlaps(fine: Partitions, coarse: Partitions) -> tuple[Array, Array]:
    planes, height, width = fine.labels.shape
    regions, pixels = len(fine.areas), height * width
    # A new pair can only begin where a run does. Photos fill about a tenth of the table.
    slots = 5 * min(len(fine.runs) + len(coarse.runs), planes * pixels) // 4 + 1
    keys, counts = cp.zeros(slots, np.uint64), cp.zeros(slots, np.int32)
    grid, labels = (blocks(pixels, STEPS * THREADS), planes), _labels(fine, coarse)
    launch("hierarchy.count_pairs", grid, THREADS, *labels, pixels, slots, keys, counts)
    best = cp.zeros(regions, np.uint64)
    launch("hierarchy.offer_pairs", blocks(slots), THREADS, keys, counts, slots, best)
    parents, overlaps = cp.empty(regions, np.int32), cp.empty(regions, np.int32)
    launch("hierarchy.unpack_best", blocks(regions), THREADS, best, regions, parents, overlaps)
    return parents, overlaps


def count_cores(
    fine: Partitions, coarse: Partitions, links: Array, ages: Array, least_age: int
) -> Array:
    photos, height, width = ages.shape
    cores = cp.zeros(len(coarse.areas), np.int32)
    arguments = len(fine.labels), height * width, links, least_age, ages, cores
    grid = blocks(height * width, STEPS * THREADS), photos
    launch("hierarchy.count_cores", grid, THREADS, *_labels(fine, coarse), *arguments)
    return cores


def follow(pointers: Array, starts: Array) -> Array:
    ends = cp.empty_like(starts)
    launch("hierarchy.follow", blocks(len(starts)), THREADS, pointers, starts, len(starts), ends)
    return ends


def _labels(fine: Partitions, coarse: Partitions) -> tuple[Array, Array, Array]:
    """Both stacks of labels, and what turns each plane's labels into indices of regions."""
    bases = np.array([fine.region_offsets[:-1], coarse.region_offsets[:-1]], np.int32) - 1
    return fine.labels, coarse.labels, upload(bases)
