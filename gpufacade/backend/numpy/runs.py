"""Turn label images into sets of regions, and back."""

import numpy as np

from gpufacade.backend.contract import UNPAINTED, Array, Partitions, RegionSet
from gpufacade.backend.jit import helper, jit
from gpufacade.backend.numpy.partition import _starts_of
from gpufacade.backend.stacks import Frames


def encode(labels: Array) -> tuple[Array, Array]:
    """The row runs of an (H, W) array of any integer type, in raster order.

    Gives their (m,) values, in the array's type, and the (m, 3) int32 runs.
    """
    starts = _starts_of(labels)
    return labels.reshape(-1)[starts[:-1]], _spans(starts, labels.shape[1])


def collect(partitions: Partitions, slots: Array) -> tuple[Array, Array]:
    """The runs of the regions whose int32 slot is not negative, in the order in which they stand.

    Gives their (m,) int32 slots and the (m, 3) int32 runs, in the photos stacked top to bottom.
    `partitions.labels` is not used.
    """
    runs, row_starts = partitions.runs, partitions.frames.row_starts()
    offsets = partitions.run_offsets.copy(), partitions.region_offsets.copy()
    keys, spans = np.empty(len(runs), np.int32), np.empty((len(runs), 3), np.int32)
    count = _collect(runs, *offsets, row_starts, slots, keys, spans)
    return keys[:count].copy(), spans[:count].copy()


def group(keys: Array, runs: Array, count: int, shape: tuple[int, int]) -> RegionSet:
    """Sort runs by int32 keys, keeping their order otherwise. Each key below `count` occurs."""
    offsets = np.append(0, np.bincount(keys, minlength=count).cumsum()).astype(np.int32)
    grouped = np.empty_like(runs)
    _group(keys, runs, offsets.copy(), grouped)
    return RegionSet(shape, offsets, grouped)


def lowest_ranks(regions: RegionSet, ranks: Array, frames: Frames) -> Array:
    """(pixels,) int32: the lowest int32 rank of the regions over each pixel, else UNPAINTED."""
    out = np.full(frames.pixels, UNPAINTED, np.int32)
    _lowest_ranks(regions.offsets, regions.runs, ranks, frames.row_starts(), out)
    return out


def best_fits(regions: RegionSet, areas: Array, others: RegionSet, other_areas: Array) -> Array:
    """For each region, the index of the other one that fits it best, as int32; areas are int64.

    Of those that cover more than half of it, that is the one with the largest intersection over
    union (compared by cross-multiplying; the first on a tie). Where there is none it is -1.
    """
    return _best_fits(
        regions.offsets, regions.runs, areas, others.offsets, others.runs, other_areas
    )


@jit
def _spans(starts: Array, width: int) -> Array:
    runs = np.empty((len(starts) - 1, 3), np.int32)
    row = 0
    for run in range(len(runs)):
        row += starts[run] >= (row + 1) * width
        runs[run, 0] = row
        runs[run, 1], runs[run, 2] = starts[run] - row * width, starts[run + 1] - row * width
    return runs


@jit
def _collect(
    runs: Array,
    run_offsets: Array,
    region_offsets: Array,
    row_starts: Array,
    slots: Array,
    keys: Array,  # OUT
    spans: Array,  # OUT
) -> int:
    count = 0
    for layer in range(len(run_offsets) - 1):
        row, base, last = 0, region_offsets[layer] - 1, run_offsets[layer + 1] - 1
        for run in range(run_offsets[layer], last + 1):
            start, label = runs[np.uint64(run), 0], runs[np.uint64(run), 1]
            slot = slots[np.uint64(base + label)] if label else -1
            if slot >= 0:
                while start >= row_starts[row + 1]:
                    row += 1
                stop = runs[run + 1, 0] if run < last else row_starts[-1]
                keys[count], spans[count, 0] = slot, row
                spans[count, 1], spans[count, 2] = start - row_starts[row], stop - row_starts[row]
                count += 1
    return count


@jit
def _group(keys: Array, runs: Array, cursors: Array, grouped: Array) -> None:
    for run in range(len(keys)):
        to = cursors[keys[run]]
        cursors[keys[run]] += 1
        for field in range(3):
            grouped[to, field] = runs[run, field]


@jit
def _lowest_ranks(offsets: Array, runs: Array, ranks: Array, row_starts: Array, out: Array) -> None:
    for region in range(len(ranks)):
        for run in range(offsets[region], offsets[region + 1]):
            row = row_starts[runs[run, 0]]
            span = out[row + runs[run, 1] : row + runs[run, 2]]
            for x in range(len(span)):
                span[x] = min(span[x], ranks[region])


@helper
def _intersection(first: Array, second: Array) -> int:
    i, j, shared = 0, np.searchsorted(second[:, 0], first[0, 0]), 0
    while i < len(first) and j < len(second):
        if first[i, 0] == second[j, 0]:
            shared += max(0, min(first[i, 2], second[j, 2]) - max(first[i, 1], second[j, 1]))
        if (first[i, 0], first[i, 2]) < (second[j, 0], second[j, 2]):
            i += 1
        else:
            j += 1
    return shared


@jit
def _best_fits(
    offsets: Array, runs: Array, areas: Array, other_offsets: Array, others: Array, sizes: Array
) -> Array:
    best = np.full(len(areas), -1, np.int32)
    tops, bottoms = others[other_offsets[:-1], 0], others[other_offsets[1:] - 1, 0]
    for region in range(len(areas)):
        own, area = runs[offsets[region] : offsets[region + 1]], areas[region]
        best_shared, best_union = 0, 1
        for other in range(len(sizes)):
            if 2 * sizes[other] <= area or tops[other] > own[-1, 0] or bottoms[other] < own[0, 0]:
                continue
            shared = _intersection(own, others[other_offsets[other] : other_offsets[other + 1]])
            union = area + sizes[other] - shared
            if 2 * shared > area and shared * best_union > best_shared * union:
                best[region], best_shared, best_union = other, shared, union
    return best
