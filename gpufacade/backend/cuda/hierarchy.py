"""Launches of kernels/hierarchy.cu."""

import numpy as np

from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.cuda._frames import numbers_for
from gpufacade.backend.cuda._launch import STEPS, THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp


def best_overlaps(fine: Partitions, coarse: Partitions) -> tuple[Array, Array]:
    best, regions = _best_pairs(fine, coarse), len(fine.areas)
    parents, overlaps = cp.empty(regions, np.int32), cp.empty(regions, np.int32)
    launch("hierarchy.unpack_best", blocks(regions), THREADS, best, regions, parents, overlaps)
    return parents, overlaps


def link(
    fine: Partitions,
    coarse: Partitions,
    first_fine: int,
    first_coarse: int,
    parents: Array,
    predecessors: Array,
) -> Array:
    best, links = _best_pairs(fine, coarse), cp.empty(len(fine.areas), np.int32)
    given = fine.areas, coarse.areas, best, len(links), first_fine, first_coarse
    launch(
        "hierarchy.link_tracks", blocks(len(links)), THREADS, *given, links, parents, predecessors
    )
    return links


def count_cores(
    fine: Partitions, coarse: Partitions, links: Array, ages: Array, least_age: int
) -> Array:
    cores = cp.zeros(len(coarse.areas), np.int32)
    arguments = *fine.labels.shape, links, least_age, ages, cores
    grid = blocks(len(ages), STEPS * THREADS)
    launch("hierarchy.count_cores", grid, THREADS, *_labels(fine, coarse), *arguments)
    return cores


def follow(pointers: Array, starts: Array) -> Array:
    ends = cp.empty_like(starts)
    launch("hierarchy.follow", blocks(len(starts)), THREADS, pointers, starts, len(starts), ends)
    return ends


def _best_pairs(fine: Partitions, coarse: Partitions) -> Array:
    """For each fine region, its best overlap as `offer_pairs` packs it."""
    layers, pixels = fine.labels.shape
    # A new pair can only begin where a run does. Photos fill about a tenth of the table.
    slots = 5 * min(len(fine.runs) + len(coarse.runs), layers * pixels) // 4 + 1
    keys, counts = cp.zeros(slots, np.uint64), cp.zeros(slots, np.int32)
    grid, labels = (blocks(pixels, STEPS * THREADS), layers), _labels(fine, coarse)
    launch("hierarchy.count_pairs", grid, THREADS, *labels, pixels, slots, keys, counts)
    best = cp.zeros(len(fine.areas), np.uint64)
    launch("hierarchy.offer_pairs", blocks(slots), THREADS, keys, counts, slots, best)
    return best


def _labels(fine: Partitions, coarse: Partitions) -> tuple[Array, Array, Array]:
    """Both stacks of labels, and what turns each layer's labels into indices of regions."""
    firsts = fine.region_offsets[:-1].tolist() + coarse.region_offsets[:-1].tolist()
    return fine.labels, coarse.labels, numbers_for(fine.frames, (first - 1 for first in firsts))
