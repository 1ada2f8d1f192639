"""Per-pixel colours and gradients, and sums over regions."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array, RegionSet, RegionSums
from gpufacade.backend.jit import helper, jit
from gpufacade.backend.stacks import Stack

_HUE = 3
_PIXELS_PER_THREAD = 50_000


def describe_pixels(images: Stack, edges: Array) -> Any:
    """What `region_sums` needs of each pixel of RGB uint8 images, in the back end's own layout.

    Channels: R, G, B, H, S, V. V is the largest of R, G and B and d its lead over the smallest.
    S is 255 d / V and H is 255 sextants / 6, both rounded half up, H modulo 255; grey has 0.
    dx and dy are central differences within the photo, as for the relief; for H they wrap into
    -127..127. The magnitude bin counts the 14 host `edges` that are at most dx² + dy².
    Orientation bins run from 0 (dx > 0) through 2 (dy > 0) to 7: a gradient is horizontal if
    (|dx| + |dy|)² < 2 dx², vertical if that is below 2 dy², and else diagonal. Zero has no bin.
    """
    frames, steps = images.frames, tuple(edges.astype(np.int32))
    values, bins = np.empty((2, frames.pixels, 6), np.uint8)
    for planes in zip(images.pictures(), frames.split(values), frames.split(bins), strict=True):
        height, width, _ = planes[0].shape
        image, own_values, own_bins = (plane.reshape(height, -1) for plane in planes)
        grain = 1 + _PIXELS_PER_THREAD // width
        threads.split(partial(_colours, image, own_values), height, grain)
        threads.split(partial(_bins, own_values, steps, own_bins), height, grain)
    return values.reshape(-1), bins.reshape(-1), frames.row_starts()


def region_sums(pixels: Any, regions: RegionSet, hue_vectors: Array) -> RegionSums:
    """Sum up each region. `hue_vectors` is a (255, 2) int32 host table of cosines and sines."""
    sums = RegionSums.zeros(np, len(regions))
    values, bins, row_starts = pixels

    def add_up(part: slice, offsets: Array) -> None:
        _shape_sums(offsets, regions.runs, sums.boxes[part], sums.shape[part])
        tables = sums.colour[part], sums.magnitudes[part], sums.orientations[part]
        _pixel_sums(offsets, regions.runs, values, bins, row_starts, hue_vectors, *tables)

    _by_regions(add_up, regions)
    return sums


def pooled_sums(regions: RegionSet, values: Array) -> Array:
    """(n, C) float64 sums over the regions of (h, w, C) uint8, float32 or float64 values.

    Pixel (y, x) reads cell ((2y + 1) h // 2H, (2x + 1) w // 2W). The order is fixed: a run adds
    up, from 0 and from the left, each cell's value times the run's pixels in it; then a region
    adds up, from 0, its runs.
    """
    sums = np.zeros((len(regions), values.shape[2]))
    _by_regions(
        lambda part, offsets: _pool(offsets, regions.runs, values, *regions.shape, sums[part]),
        regions,
    )
    return sums


def _by_regions(work: Callable[[slice, Array], None], regions: RegionSet) -> None:
    """Give each thread a slice of the regions, and its offsets, with about as many runs."""
    parts = max(1, min(threads.count(), len(regions.runs) // 2000))
    cuts = np.searchsorted(regions.offsets, np.arange(parts + 1) * len(regions.runs) // parts)
    threads.each(
        lambda cut: work(slice(*cut), regions.offsets[cut[0] : cut[1] + 1]), pairwise(cuts)
    )


@jit
def _colours(image: Array, values: Array, start: int, stop: int) -> None:
    width = image.shape[1] // 3
    planes = np.empty((3, width), np.uint8)
    for y in range(start, stop):
        source, row = image[y], values[y]
        # Whole numbers this small divide exactly enough in float32, which has vector division.
        for x in range(width):
            red, green = np.float32(source[3 * x]), np.float32(source[3 * x + 1])
            blue = np.float32(source[3 * x + 2])
            value = max(red, green, blue)
            lead = value - min(red, green, blue)
            twice = lead + lead
            turn = blue - red + twice if green == value else red - green + twice + twice
            turn = green - blue if red == value else turn
            turn = turn + np.float32(6) * lead if turn < 0 else turn
            hue = np.int32((np.float32(85) * turn + lead) / max(twice, np.float32(1)))
            planes[0, x] = hue if hue < 255 else 0
            planes[1, x] = np.int32(
                (np.float32(510) * lead + value) / max(value + value, np.float32(1))
            )
            planes[2, x] = np.int32(value)
        for x in range(width):
            for channel in range(3):
                row[6 * x + channel] = source[3 * x + channel]
                row[6 * x + 3 + channel] = planes[channel, x]


@helper
def _wrapped(difference: Any, turn: Any) -> Any:
    difference = np.int32(difference - turn) if difference > 127 else difference
    return np.int32(difference + turn) if difference < -127 else difference


@jit
def _bins(values: Array, edges: Any, bins: Array, start: int, stop: int) -> None:
    """Pack the magnitude bin over the orientation bin. A zero gradient gives orientation 8."""
    height, length = values.shape
    turns = np.zeros(length, np.int32)
    turns[_HUE::6] = 255
    here = np.empty(length + 12, np.uint8)
    for y in range(start, stop):
        above, row, below = values[max(y - 1, 0)], values[y], values[min(y + 1, height - 1)]
        out = bins[y]
        for x in range(length):
            here[x + 6] = row[x]
        for x in range(6):
            here[x], here[length + 6 + x] = row[x], row[length - 6 + x]
        for x in range(length):
            dx = _wrapped(np.int32(np.int32(here[x + 12]) - np.int32(here[x])), turns[x])
            dy = _wrapped(np.int32(np.int32(below[x]) - np.int32(above[x])), turns[x])
            xx, yy = np.int32(dx * dx), np.int32(dy * dy)
            squared = np.int32(xx + yy)
            magnitude = np.int32(0)
            for k in range(len(edges)):
                magnitude = np.int32(magnitude + (squared >= edges[k]))
            spread = np.int32(squared + 2 * abs(np.int32(dx * dy)))
            way = np.int32(1) if dx > 0 else np.int32(3)
            way = np.int32(2) if spread < np.int32(2 * yy) else way
            way = np.int32(8 - way) if dy < 0 else way
            level = np.int32(0) if dx > 0 else np.int32(4)
            way = level if spread < np.int32(2 * xx) else way
            out[x] = magnitude << 4 | (way if squared else np.int32(8))


@jit
def _shape_sums(offsets: Array, runs: Array, boxes: Array, sums: Array) -> None:
    for region in range(len(boxes)):
        own = runs[offsets[region] : offsets[region + 1]]
        top, left, right = own[0, 0], own[0, 1], own[0, 2]
        area = shared = sum_y = sum_x = sum_yy = sum_xx = sum_xy = above = 0
        for run in range(len(own)):
            row, start, stop = own[run, 0], own[run, 1], own[run, 2]
            left, right = min(left, start), max(right, stop)
            length, y = stop - start, row - top
            along = length * (start + stop - 1) // 2
            area += length
            sum_y += length * y
            sum_x += along
            sum_yy += length * y * y
            sum_xx += length * (start * (stop - 1) * 6 + (length - 1) * (2 * length - 1)) // 6
            sum_xy += along * y
            while own[above, 0] < row - 1 or (own[above, 0] < row and own[above, 2] <= start):
                above += 1
            other = above
            while own[other, 0] < row and own[other, 1] < stop:
                shared += min(stop, own[other, 2]) - max(start, own[other, 1])
                other += 1
        boxes[region] = top, left, np.int32(own[-1, 0] + 1), right
        sums[region] = area, 2 * (len(own) + area - shared), sum_y, sum_x, sum_yy, sum_xx, sum_xy


@jit
def _pixel_sums(
    offsets: Array,
    runs: Array,
    values: Array,
    bins: Array,
    row_starts: Array,
    hue_vectors: Array,
    colour: Array,
    magnitudes: Array,
    orientations: Array,
) -> None:
    counts = np.empty((6, 32), np.int32)
    totals = np.empty((6, 2), np.int64)
    for region in range(len(colour)):
        counts[:], totals[:] = 0, 0
        for run in range(offsets[region], offsets[region + 1]):
            row = row_starts[runs[run, 0]]
            for x in range(runs[run, 1], runs[run, 2]):
                for channel in range(6):
                    at = np.uint64(6 * (row + x) + channel)
                    value, packed = values[at], bins[at]
                    counts[channel, packed >> 4] += 1
                    counts[channel, 16 + (packed & 15)] += 1
                    if channel == _HUE:
                        totals[channel, 0] += hue_vectors[value, 0]
                        totals[channel, 1] += hue_vectors[value, 1]
                    else:
                        totals[channel, 0] += np.int64(value)
                        totals[channel, 1] += np.int64(value) * np.int64(value)
        for channel in range(6):
            for k in range(2):
                colour[region, channel, k] = totals[channel, k]
            for k in range(15):
                magnitudes[region, channel, k] = counts[channel, k]
            for k in range(8):
                orientations[region, channel, k] = counts[channel, 16 + k]


@jit
def _pool(offsets: Array, runs: Array, values: Array, height: int, width: int, sums: Array) -> None:
    rows, columns, channels = values.shape
    cells = (2 * np.arange(width) + 1) * columns // (2 * width)
    stops = np.searchsorted(cells, cells, side="right")
    along = np.empty(channels)
    for region in range(len(sums)):
        for run in range(offsets[region], offsets[region + 1]):
            row = (2 * runs[run, 0] + 1) * rows // (2 * height)
            x, stop = np.int64(runs[run, 1]), runs[run, 2]
            along[:] = 0
            while x < stop:
                cell, after = np.uint64(cells[x]), min(stops[x], stop)
                for channel in range(channels):
                    along[channel] += np.float64(values[row, cell, channel]) * (after - x)
                x = after
            for channel in range(channels):
                sums[region, channel] += along[channel]
