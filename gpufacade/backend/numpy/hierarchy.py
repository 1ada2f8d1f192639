"""How the regions of one layer carry over into the next.

Plane k of `fine` is compared with plane k of `coarse`. Regions are indices into the tables of
their own `Partitions`.
"""

from typing import Any

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.numpy._jit import jit


def best_overlaps(fine: Partitions, coarse: Partitions) -> tuple[Array, Array]:
    """For each fine region, the coarse one that it overlaps most (the first on a tie), and by how
    many pixels. Both are int32."""
    parents, overlaps = np.empty((2, len(fine.areas)), np.int32)

    def match(plane: int) -> None:
        regions = slice(*fine.region_offsets[plane : plane + 2])
        runs = _runs(fine, plane), _runs(coarse, plane)
        _best_overlaps(
            *runs,
            np.empty((len(parents[regions]) + 1 + sum(map(len, runs)), 3), np.uint32),
            fine.labels[plane].size,
            coarse.region_offsets[plane] - 1,
            parents[regions],
            overlaps[regions],
        )

    threads.each(match, range(len(fine.labels)))
    return parents, overlaps


def count_cores(
    fine: Partitions, coarse: Partitions, links: Array, ages: Array, least_age: int
) -> Array:
    """Count, as int32, each coarse region's pixels that have followed `least_age` links or more.

    `links` is, for each fine region, the coarse one that continues its track, or -1. `ages` is
    (P, H, W) uint8 and is updated in place, plane k working on photo k % P, in order: a pixel's
    age rises by one if its coarse region is the link of its fine region, and else returns to 0.
    """
    cores = np.zeros(len(coarse.areas), np.int32)
    height, width = ages.shape[1:]

    def follow_rows(start: int, stop: int) -> Array:
        counts = np.zeros_like(cores)
        for plane in range(len(fine.labels)):
            first = coarse.region_offsets[plane]
            _count_cores(
                fine.labels[plane, start:stop],
                coarse.labels[plane, start:stop],
                _runs(coarse, plane),
                start * width,
                links[slice(*fine.region_offsets[plane : plane + 2])],
                first - 1,
                ages[plane % len(ages), start:stop],
                least_age,
                counts[first:],
            )
        return counts

    return sum(threads.split(follow_rows, height, grain=1 + 100_000 // width), cores)


def follow(pointers: Array, starts: Array) -> Array:
    """From each int32 start, follow int32 `pointers` to an entry that points at itself."""
    return _follow(pointers, starts)


def _runs(partitions: Partitions, plane: int) -> Array:
    return partitions.runs[slice(*partitions.run_offsets[plane : plane + 2])].view(np.uint32)


@jit
def _best_overlaps(
    fine: Array,
    coarse: Array,
    entries: Array,
    size: int,
    base: int,
    parents: Array,
    overlaps: Array,
) -> None:
    # A list of (coarse label, pixels, next entry) for each fine region; entry k heads label k's.
    used = len(parents) + 1
    entries[:used] = 0
    one = np.uint64(1)
    i = j = np.uint64(0)
    at = 0
    while at < size:
        fine_stop = fine[i + one, 0] if i + one < len(fine) else size
        coarse_stop = coarse[j + one, 0] if j + one < len(coarse) else size
        stop = min(fine_stop, coarse_stop)
        entry, other = fine[i, 1], coarse[j, 1]
        while entries[entry, 0] != other:
            if entries[entry, 0] == 0:
                entries[entry, 0], entries[entry, 2] = other, used
                entries[used, 0] = entries[used, 1] = 0
                used += 1
                break
            entry = entries[entry, 2]
        entries[entry, 1] += stop - at
        at = stop
        i += np.uint64(fine_stop == stop)
        j += np.uint64(coarse_stop == stop)
    for region in range(len(parents)):
        entry = np.uint32(region + 1)
        best: Any = 0
        while entries[entry, 0]:
            best = max(best, (np.int64(entries[entry, 1]) << 32) - np.int64(entries[entry, 0]))
            entry = entries[entry, 2]
        overlaps[region] = (best >> 32) + 1
        parents[region] = base + (-best & 0xFFFFFFFF)


@jit
def _count_cores(
    fine: Array,
    coarse: Array,
    runs: Array,
    first_pixel: int,
    links: Array,
    base: int,
    ages: Array,
    least_age: int,
    cores: Array,
) -> None:
    height, width = ages.shape
    linked = np.empty(len(links) + 1, np.int32)
    for region in range(len(links)):
        linked[region + 1] = links[region] - base
    expected = np.empty(width, np.int32)
    # Flags are added eight at a time: times 0x0101..., each byte holds the sum up to itself.
    words = np.zeros(width // 8 + 1, np.uint64)
    flags, within, before = (
        words.view(np.uint8),
        np.empty_like(words),
        np.zeros(len(words) + 1, np.int64),
    )
    partial = within.view(np.uint8)
    run = np.uint64(np.searchsorted(runs[:, 0], first_pixel))
    for y in range(height):
        fine_row, coarse_row, age_row = fine[y], coarse[y], ages[y]
        for x in range(width):
            expected[x] = linked[np.uint32(fine_row[x])]
        for x in range(width):
            age = np.uint8((age_row[x] + 1) * (expected[x] == coarse_row[x]))
            age_row[x], flags[x] = age, age >= np.uint8(least_age)
        total: Any = 0
        for word in range(len(words)):
            sums = words[word] * np.uint64(0x0101010101010101)
            within[word], before[word] = sums << np.uint64(8), total
            total += np.int64(sums >> np.uint64(56))
        row, counted, x = first_pixel + y * width, 0, 0
        while x < width:
            label = runs[run, 1]
            run += np.uint64(1)
            x = runs[run, 0] - row if run < len(runs) else width
            up_to = before[np.uint64(x >> 3)] + partial[np.uint64(x)]
            cores[np.uint64(label - 1)] += up_to - counted
            counted = up_to


@jit
def _follow(pointers: Array, starts: Array) -> Array:
    ends = starts.copy()
    for i in range(len(ends)):
        while pointers[ends[i]] != ends[i]:
            ends[i] = pointers[ends[i]]
    return ends
