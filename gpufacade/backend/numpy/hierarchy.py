"""How the regions of one layer carry over into the next.

Layer k of `fine` is compared with layer k of `coarse`. Regions are indices into the tables of
their own `Partitions`.
"""

from typing import Any

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.jit import helper, jit
from gpufacade.backend.numpy._vectors import (
    bits_of,
    load,
    load_some,
    store_places,
    store_some,
    where,
)

_LANES = 64
_STRETCH = 2048  # pixels that go through all steps while they are in the cache


def best_overlaps(fine: Partitions, coarse: Partitions) -> tuple[Array, Array]:
    """For each fine region, the coarse one that it overlaps most (the first on a tie), and by how
    many pixels. Both are int32."""
    parents, overlaps = np.empty((2, len(fine.areas)), np.int32)

    def match(layer: int) -> None:
        regions = slice(*fine.region_offsets[layer : layer + 2])
        labels = fine.labels[layer].view(np.uint32), coarse.labels[layer].view(np.uint32)
        areas = fine.areas[regions]
        most = _LANES + sum(
            it.run_offsets[layer + 1] - it.run_offsets[layer] for it in (fine, coarse)
        )
        starts, pieces = np.empty(most, np.uint32), np.empty((most, 3), np.uint32)
        tallies, best = np.zeros((len(areas) + 1, 2), np.uint32), np.zeros(len(areas) + 1, np.int64)
        _best_overlaps(*labels, areas, starts, pieces, tallies, best)
        _unpack(best, int(coarse.region_offsets[layer]), parents[regions], overlaps[regions])

    threads.each(match, range(len(fine.labels)))
    return parents, overlaps


def link(
    fine: Partitions,
    coarse: Partitions,
    first_fine: int,
    first_coarse: int,
    parents: Array,
    predecessors: Array,
) -> Array:
    """For each fine region, the coarse one that continues its track, or -1, as int32.

    That is its best overlap, if their intersection over union is above ½. `parents` and
    `predecessors` are int32 tables in which the two sets of regions start at the given rows. Each
    fine region's parent becomes its best overlap, and it becomes the predecessor of its link.
    """
    links, overlaps = best_overlaps(fine, coarse)
    _link(
        fine.areas, coarse.areas, overlaps, first_fine, first_coarse, links, parents, predecessors
    )
    return links


def count_cores(
    fine: Partitions, coarse: Partitions, links: Array, ages: Array, least_age: int
) -> Array:
    """Count, as int32, each coarse region's pixels that have followed `least_age` links or more.

    `links` is, for each fine region, the coarse one that continues its track, or -1. `ages` is
    (pixels,) uint8 and is updated in place, layer after layer: a pixel's age rises by one if its
    coarse region is the link of its fine region, and else returns to 0.
    """

    def follow_pixels(start: int, stop: int) -> Array:
        counts = np.zeros(len(coarse.areas) + 1, np.int32)
        expected, starts = np.zeros((2, _STRETCH + _LANES), np.uint32)
        for layer in range(len(fine.labels)):
            first, own = int(coarse.region_offsets[layer]), fine.region_offsets[layer : layer + 2]
            linked = np.empty(own[1] - own[0] + 1, np.int32)
            np.subtract(links[slice(*own)], first - 1, out=linked[1:])
            _count_cores(
                fine.labels[layer, start:stop].view(np.uint32),
                coarse.labels[layer, start:stop].view(np.uint32),
                linked.view(np.uint32),
                ages[start:stop],
                least_age,
                expected,
                starts,
                counts[first:],
            )
        return counts[1:]

    return sum(threads.split(follow_pixels, len(ages), 100_000))


def follow(pointers: Array, starts: Array) -> Array:
    """From each int32 start, follow int32 `pointers` to an entry that points at itself."""
    return _follow(pointers, starts)


@helper
def _steps(labels: Array, at: int, count: int) -> Any:
    """For up to `count` pixels from `at` on, the label less the one before."""
    return load_some(labels, at, _LANES, count) - load_some(labels, at - 1, _LANES, count)


@helper
def _packed(tallies: Array, own: Any) -> Any:
    return (np.int64(tallies[own, 1]) << 32) - np.int64(tallies[own, 0])


@jit
def _best_overlaps(
    fine: Array,
    coarse: Array,
    areas: Array,
    starts: Array,  # scratch: each piece's first pixel
    pieces: Array,  # scratch: the fine label, coarse label and pixels of what is left to count
    tallies: Array,  # scratch, zeros: for each fine label, a coarse one and their pixels
    best: Array,  # OUT: for each fine label, pixels * 2^32 less the coarse label
) -> None:
    """The two layers cut each other into pieces. Each round counts one coarse label for each
    fine one, and leaves the other pieces to the next. That takes no branch, unlike a search."""
    size, count, starts[0] = len(fine), 1, 0
    for at in range(1, size, _LANES):
        steps = _steps(fine, at, size - at) | _steps(coarse, at, size - at)
        count = store_places(starts, count, at, bits_of(steps != 0))
    starts[count] = size
    for piece in range(count):
        at, stop = starts[np.uint64(piece)], starts[np.uint64(piece + 1)]
        own, other = fine[at], coarse[at]
        pieces[piece, 0], pieces[piece, 1], pieces[piece, 2] = own, other, stop - at
        tallies[own, 0] = other
    left = np.uint64(0)
    for piece in range(count):
        own, other, pixels = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
        is_counted = tallies[own, 0] == other
        tallies[own, 1] += pixels * is_counted
        pieces[left, 0], pieces[left, 1], pieces[left, 2] = own, other, pixels
        left += np.uint64(not is_counted)
    for label in range(len(best)):
        best[label] = _packed(tallies, label)
    while left:
        waiting, left = left, np.uint64(0)
        for piece in range(waiting):
            own, other, pixels = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
            pieces[left, 0], pieces[left, 1], pieces[left, 2] = own, other, pixels
            # A label that has more than half of its region cannot be beaten.
            is_open = 2 * (best[own] >> 32) < areas[np.uint64(own - 1)]
            left += np.uint64(is_open & (tallies[own, 0] != other))
        for piece in range(left):
            tallies[pieces[piece, 0], 0], tallies[pieces[piece, 0], 1] = pieces[piece, 1], 0
        for piece in range(left):
            own = pieces[piece, 0]
            tallies[own, 1] += pieces[piece, 2] * (tallies[own, 0] == pieces[piece, 1])
            best[own] = max(best[own], _packed(tallies, own))


@jit
def _unpack(best: Array, first_coarse: int, parents: Array, overlaps: Array) -> None:
    for region in range(len(parents)):
        overlaps[region] = (best[region + 1] >> 32) + 1
        parents[region] = (-best[region + 1] & 0xFFFFFFFF) + first_coarse - 1


@jit
def _link(
    areas: Array,
    coarse_areas: Array,
    overlaps: Array,
    first_fine: int,
    first_coarse: int,
    links: Array,  # IN: the best overlaps. OUT: the links
    parents: Array,  # OUT
    predecessors: Array,  # OUT
) -> None:
    for region in range(len(links)):
        best = links[region]
        parents[first_fine + region] = first_coarse + best
        if 3 * overlaps[region] > areas[region] + coarse_areas[best]:
            predecessors[first_coarse + best] = first_fine + region
        else:
            links[region] = -1


@jit
def _count_cores(
    fine: Array,
    coarse: Array,
    linked: Array,  # for each fine label, the coarse label that continues its track
    ages: Array,
    least_age: int,
    expected: Array,  # scratch: `linked` for each pixel of a stretch
    starts: Array,  # scratch: where the coarse label of old pixels changes, or old pixels end
    cores: Array,  # OUT, from zeros: for each coarse label
) -> None:
    for first in range(0, len(ages), _STRETCH):
        stop = min(first + _STRETCH, len(ages))
        for at in range(stop - first):
            expected[np.uint64(at)] = linked[fine[np.uint64(first + at)]]
        for at in range(first, stop, _LANES):
            rest = stop - at
            is_followed = load_some(coarse, at, _LANES, rest) == load(expected, at - first, _LANES)
            older = load_some(ages, at, _LANES, rest) + 1
            store_some(ages, at, where(is_followed, older, 0), rest)
        count, starts[0] = 1, first
        for at in range(first + 1, stop, _LANES):
            rest = stop - at
            is_old = bits_of(load_some(ages, at, _LANES, rest) >= least_age)
            was_old = bits_of(load_some(ages, at - 1, _LANES, rest) >= least_age)
            if is_old | was_old:
                steps = (is_old ^ was_old) | (is_old & bits_of(_steps(coarse, at, rest) != 0))
                count = store_places(starts, count, at, steps)
        starts[count] = stop
        for piece in range(count):
            start, end = starts[np.uint64(piece)], starts[np.uint64(piece + 1)]
            cores[coarse[start]] += (end - start) * (ages[start] >= least_age)


@jit
def _follow(pointers: Array, starts: Array) -> Array:
    ends = starts.copy()
    for i in range(len(ends)):
        while pointers[ends[i]] != ends[i]:
            ends[i] = pointers[ends[i]]
    return ends
