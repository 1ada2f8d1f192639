"""How the regions of one layer carry over into the next.

Layer k of `fine` is compared with layer k of `coarse`. Regions are indices into the tables of
their own `Partitions`.
"""

from functools import partial
from typing import Any

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.jit import helper, jit


def best_overlaps(fine: Partitions, coarse: Partitions) -> tuple[Array, Array]:
    """For each fine region, the coarse one that it overlaps most (the first on a tie), and by how
    many pixels. Both are int32."""
    parents, overlaps = np.empty((2, len(fine.areas)), np.int32)

    def match(layer: int) -> None:
        regions = slice(*fine.region_offsets[layer : layer + 2])
        runs, count = (_runs(fine, layer), _runs(coarse, layer)), len(parents[regions])
        pieces = np.empty((sum(map(len, runs)), 3), np.uint32)
        tallies, best = np.zeros((count + 1, 2), np.uint32), np.zeros(count + 1, np.int64)
        _best_overlaps(
            *runs, fine.frames.pixels, pieces, tallies, np.empty(count + 1, np.uint32), best
        )
        overlaps[regions] = (best[1:] >> 32) + 1
        parents[regions] = (-best[1:] & 0xFFFFFFFF) + (coarse.region_offsets[layer] - 1)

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
    frames = fine.frames

    def follow_rows(photo: int, start: int, stop: int) -> Array:
        counts = np.zeros(len(coarse.areas), np.int32)
        for layer in range(len(fine.labels)):
            first = coarse.region_offsets[layer]
            _count_cores(
                frames.split(fine.labels[layer])[photo][start:stop],
                frames.split(coarse.labels[layer])[photo][start:stop],
                _runs(coarse, layer),
                frames.starts[photo] + start * frames.shapes[photo][1],
                links[slice(*fine.region_offsets[layer : layer + 2])],
                first - 1,
                frames.split(ages)[photo][start:stop],
                least_age,
                counts[first:],
            )
        return counts

    return sum(
        counts
        for photo, (height, width) in enumerate(frames.shapes)
        for counts in threads.split(partial(follow_rows, photo), height, 1 + 100_000 // width)
    )


def follow(pointers: Array, starts: Array) -> Array:
    """From each int32 start, follow int32 `pointers` to an entry that points at itself."""
    return _follow(pointers, starts)


def _runs(partitions: Partitions, layer: int) -> Array:
    return partitions.runs[slice(*partitions.run_offsets[layer : layer + 2])].view(np.uint32)


@helper
def _is_tallied(tallies: Array, own: Any, other: Any, pixels: Any) -> bool:
    """Count a piece if it has the first coarse label that its fine one met in this round."""
    counted = tallies[own, 0] if tallies[own, 0] else np.uint32(other)
    tallies[own, 0] = counted
    tallies[own, 1] += pixels * (counted == other)
    return bool(counted == other)


@helper
def _settle(tallies: Array, own: Any, best: Array) -> None:
    best[own] = max(best[own], (np.int64(tallies[own, 1]) << 32) - np.int64(tallies[own, 0]))
    tallies[own, 0] = tallies[own, 1] = 0


@jit
def _best_overlaps(
    fine: Array,
    coarse: Array,
    size: int,
    pieces: Array,  # scratch: the fine label, coarse label and pixels of what is left to count
    tallies: Array,  # scratch, zeros: for each fine label, a coarse one and their pixels
    met: Array,  # scratch: the fine labels of a round
    best: Array,  # OUT, from zeros: for each fine label, pixels * 2^32 less the coarse label
) -> None:
    """The two layers' runs cut each other into pieces. Each round counts one coarse label for each
    fine one, and leaves the other pieces to the next. That takes no branch, unlike a search."""
    one = np.uint64(1)
    i = j = left = np.uint64(0)
    at = 0
    while at < size:
        fine_stop = fine[i + one, 0] if i + one < len(fine) else size
        coarse_stop = coarse[j + one, 0] if j + one < len(coarse) else size
        stop = min(fine_stop, coarse_stop)
        own, other = fine[i, 1], coarse[j, 1]
        pieces[left, 0], pieces[left, 1], pieces[left, 2] = own, other, stop - at
        left += np.uint64(not _is_tallied(tallies, own, other, stop - at))
        at = stop
        i += np.uint64(fine_stop == stop)
        j += np.uint64(coarse_stop == stop)
    for label in range(len(best)):
        _settle(tallies, np.uint32(label), best)
    while left:
        count, left, labels = left, np.uint64(0), np.uint64(0)
        for piece in range(count):
            own, other, pixels = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
            met[labels] = own
            labels += np.uint64(tallies[own, 0] == 0)
            pieces[left, 0], pieces[left, 1], pieces[left, 2] = own, other, pixels
            left += np.uint64(not _is_tallied(tallies, own, other, np.int64(pixels)))
        for place in range(labels):
            _settle(tallies, met[place], best)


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
    in_word = within.view(np.uint8)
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
            up_to = before[np.uint64(x >> 3)] + in_word[np.uint64(x)]
            cores[np.uint64(label - 1)] += up_to - counted
            counted = up_to


@jit
def _follow(pointers: Array, starts: Array) -> Array:
    ends = starts.copy()
    for i in range(len(ends)):
        while pointers[ends[i]] != ends[i]:
            ends[i] = pointers[ends[i]]
    return ends
