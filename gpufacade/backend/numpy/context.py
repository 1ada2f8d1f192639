"""What surrounds a region: texture channels, box means, and sums over regions that look alike."""

from typing import Any

import numpy as np

from gpufacade.backend.contract import Array, RegionSet
from gpufacade.backend.numpy._jit import jit

_CHANNELS = 32
_REACH = 10  # of the widest filter
_BLOCK = 256  # of regions whose keys and sums stay in the first-level cache


def channels(image: Array) -> Array:
    """Colour and texture at each pixel of an (H, W, 3) image: (H, W, 32) uint8.

    `_channels` defines them: brightness and two tints (0-2), gradient (3), long upright and level
    edges (4, 5), dark and bright blobs (6, 7), then directions, lines, spots, corners and noise.
    Past the borders the edge pixels repeat.
    """
    height, width = image.shape[:2]
    grey = np.empty((height + 2 * _REACH, width + 2 * _REACH, 1), np.uint8)
    _padded_grey(image, grey)
    out = np.empty((height, width, _CHANNELS), np.uint8)
    _channels(image, grey.reshape(-1), integral(grey, 1).reshape(-1), out)
    return out


@jit
def _padded_grey(image: Array, grey: Array) -> None:
    for y in range(grey.shape[0]):
        row = image[min(max(y - _REACH, 0), image.shape[0] - 1)]
        for x in range(grey.shape[1]):
            at = min(max(x - _REACH, 0), image.shape[1] - 1)
            grey[y, x, 0] = (77 * row[at, 0] + 150 * row[at, 1] + 29 * row[at, 2] + 128) >> 8


@jit
def _root(value: Any) -> int:
    return int(np.sqrt(np.float32(min(max(value, 0), 65535))))


@jit
def _ratio(above: Any, below: Any, zero: int) -> int:
    return min(max(zero + int(np.float32(above) / np.float32(below)), 0), 255)


@jit
def _channels(image: Array, grey: Array, sums: Array, out: Array) -> None:
    height, width = image.shape[:2]
    pitch = width + 2 * _REACH

    def near(at: int, dy: int, dx: int) -> Any:
        return np.int64(grey[np.uint64(at + dy * pitch + dx)])

    def box(at: int, top: int, bottom: int, left: int, right: int) -> Any:
        upper, lower = at + top * (pitch + 1), at + (bottom + 1) * (pitch + 1)
        total = sums[np.uint64(lower + right + 1)] - sums[np.uint64(lower + left)]
        total -= sums[np.uint64(upper + right + 1)] - sums[np.uint64(upper + left)]
        return total

    for y in range(height):
        up, down = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            p = (y + _REACH) * pitch + x + _REACH
            s = p + y + _REACH
            r, g, b = np.int32(image[y, x, 0]), np.int32(image[y, x, 1]), np.int32(image[y, x, 2])
            light = r + g + b + 48
            c = near(p, 0, 0)
            nw, n, ne = near(p, -1, -1), near(p, -1, 0), near(p, -1, 1)
            w, e = near(p, 0, -1), near(p, 0, 1)
            sw, so, se = near(p, 1, -1), near(p, 1, 0), near(p, 1, 1)
            gx, gy = ne + 2 * e + se - nw - 2 * w - sw, sw + 2 * so + se - nw - 2 * n - ne
            ax, ay = abs(gx), abs(gy)
            strength = _ratio(255 * (ax + ay), ax + ay + 24, 0)
            steep, flat = 2 * ay < ax, 2 * ax < ay
            upright, level = 8 * ay < ax, 8 * ax < ay
            edge_x = box(s, -6, 6, 1, 2) - box(s, -6, 6, -2, -1)
            edge_y = box(s, 1, 2, -6, 6) - box(s, -2, -1, -6, 6)
            line_x = 2 * box(s, -4, 4, 0, 0) - box(s, -4, 4, -2, -2) - box(s, -4, 4, 2, 2)
            line_y = 2 * box(s, 0, 0, -4, 4) - box(s, -2, -2, -4, 4) - box(s, 2, 2, -4, 4)
            small = box(s, -2, 2, -2, 2)
            spot, blob = 25 * c - small, 441 * small - 25 * box(s, -10, 10, -10, 10)
            corner = box(s, -3, -1, -3, -1) + box(s, 1, 3, 1, 3)
            corner -= box(s, -3, -1, 1, 3) + box(s, 1, 3, -3, -1)
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            tint_x = np.int32(image[y, right, 0]) - np.int32(image[y, right, 2])
            tint_x -= np.int32(image[y, left, 0]) - np.int32(image[y, left, 2])
            tint_y = np.int32(image[down, x, 0]) - np.int32(image[down, x, 2])
            tint_y -= np.int32(image[up, x, 0]) - np.int32(image[up, x, 2])
            turns = 0
            last = w > c + 1
            for neighbour in (nw, n, ne, e, se, so, sw, w):
                turns += (neighbour > c + 1) != last
                last = neighbour > c + 1

            out[y, x, 0] = c
            out[y, x, 1] = _ratio(768 * (r - g), light, 128)
            out[y, x, 2] = _ratio(256 * (r + g - 2 * b), light, 128)
            out[y, x, 3] = _root(64 * (ax + ay))
            out[y, x, 4] = _root(16 * abs(edge_x))
            out[y, x, 5] = _root(16 * abs(edge_y))
            out[y, x, 6] = _root(-blob >> 5)
            out[y, x, 7] = _root(blob >> 5)
            out[y, x, 8] = strength * upright
            out[y, x, 9] = strength * level
            out[y, x, 10] = strength * (not (steep | flat))
            out[y, x, 11] = _ratio(768 * (2 * g - r - b), light, 96)
            out[y, x, 12] = strength * (steep & (not upright))
            out[y, x, 13] = strength * (flat & (not level) & (gx * gy > 0))
            out[y, x, 14] = strength * (flat & (not level) & (gx * gy < 0))
            out[y, x, 15] = _ratio(1024 * (max(r, g, b) - min(r, g, b)), light, 0)
            out[y, x, 16] = _root(16 * edge_x)
            out[y, x, 17] = _root(16 * edge_y)
            out[y, x, 18] = _root(32 * abs(line_x))
            out[y, x, 19] = _root(-32 * line_y)
            out[y, x, 20] = _root(32 * line_y)
            out[y, x, 21] = _root(-32 * spot)
            out[y, x, 22] = _root(32 * spot)
            out[y, x, 23] = _root(512 * (abs(tint_x) + abs(tint_y)))
            out[y, x, 24] = _root(48 * abs(corner))
            out[y, x, 25] = _root(3 * abs(box(s, -10, 10, 1, 6) - box(s, -10, 10, -6, -1)))
            out[y, x, 26] = _root(3 * abs(box(s, 1, 6, -10, 10) - box(s, -6, -1, -10, 10)))
            out[y, x, 27] = 31 * turns
            out[y, x, 28] = 255 - strength
            out[y, x, 29] = min(max(4 * (80 - c), 0), 255)
            out[y, x, 30] = min(max(4 * (c - 180), 0), 255)
            out[y, x, 31] = _root(4 * abs(121 * c - box(s, -5, 5, -5, 5)))


def integral(values: Array, cell: int) -> Array:
    """Summed-area table of (H, W, C) uint8 values, at the corners of square cells.

    It is (⌈H / cell⌉ + 1, ⌈W / cell⌉ + 1, C) int32: entry (i, j) sums the first i × j cells.
    The plane has at most 2^23 pixels.
    """
    height, width, depth = values.shape
    table = np.zeros((-(-height // cell) + 1, -(-width // cell) + 1, depth), np.int32)
    _integral(values.reshape(height, -1), cell, depth, table.reshape(len(table), -1))
    return table


@jit
def _integral(values: Array, cell: int, depth: int, table: Array) -> None:
    columns = np.zeros((table.shape[1] - depth) * cell, np.int32)
    for i in range(1, len(table)):
        for y in range((i - 1) * cell, min(i * cell, len(values))):
            for x in range(values.shape[1]):
                columns[x] += values[y, x]
        row = table[i]
        for channel in range(depth):
            total, at = 0, np.uint64(channel)
            for j in range(depth + channel, len(row), depth):
                for _ in range(cell):
                    total += columns[at]
                    at += np.uint64(depth)
                row[np.uint64(j)] = total


def extents(regions: RegionSet) -> Array:
    """(n, 8) int32 for each region of a plane of at most 2^23 pixels.

    They are its top row, its left column, the row and the column after its last, its mean row and
    mean column (rounded down), its area and its number of runs.
    """
    out = np.empty((len(regions), 8), np.int32)
    _extents(regions.offsets, regions.runs, out)
    return out


@jit
def _extents(offsets: Array, runs: Array, out: Array) -> None:
    for i in range(len(out)):
        first, last = offsets[i], offsets[i + 1] - 1
        left, right = runs[first, 1], runs[first, 2]
        area = rows = columns = 0
        for run in range(first, last + 1):
            row, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
            left, right = min(left, start), max(right, stop)
            area += stop - start
            rows += (stop - start) * row
            columns += (stop - start) * (start + stop - 1)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = runs[first, 0], left, runs[last, 0] + 1, right
        out[i, 4], out[i, 5] = rows // area, columns // (2 * area)
        out[i, 6], out[i, 7] = area, last + 1 - first


def box_means(
    table: Array, cell: int, shape: tuple[int, int], anchors: Array, boxes: Array, depth: int
) -> Array:
    """Means of the first `depth` channels over boxes around each region: (n, boxes, depth) float32.

    `table` is the `integral` of a plane of that shape, and `anchors` holds (n, A) int32 pixel
    coordinates. `boxes` is (boxes, 4, 2) int32: for top, left, bottom and right, a column of
    `anchors` and an offset from it. A box grows to whole cells and is cut to the plane. A mean is
    float32(sum) / float32(pixels), and -1 where no pixel is left.
    """
    out = np.empty((len(anchors), len(boxes), depth), np.float32)
    _box_means(table, cell, shape[0], shape[1], anchors, boxes, out)
    return out


@jit
def _box_means(
    table: Array, cell: int, height: int, width: int, anchors: Array, boxes: Array, out: Array
) -> None:
    first = (np.arange(max(height, width) + cell) // cell).astype(np.uint32)
    for i in range(len(anchors)):
        for b in range(len(boxes)):
            top = min(max(anchors[i, boxes[b, 0, 0]] + boxes[b, 0, 1], 0), height)
            left = min(max(anchors[i, boxes[b, 1, 0]] + boxes[b, 1, 1], 0), width)
            bottom = min(max(anchors[i, boxes[b, 2, 0]] + boxes[b, 2, 1], 0), height)
            right = min(max(anchors[i, boxes[b, 3, 0]] + boxes[b, 3, 1], 0), width)
            if bottom <= top or right <= left:
                for c in range(out.shape[2]):
                    out[i, b, c] = -1
                continue
            y0, y1 = first[top], first[bottom + cell - 1]
            x0, x1 = first[left], first[right + cell - 1]
            rows = min(y1 * cell, height) - y0 * cell
            pixels = np.float32(rows * (min(x1 * cell, width) - x0 * cell))
            for c in range(out.shape[2]):
                total = table[y1, x1, c] - table[y1, x0, c] - table[y0, x1, c] + table[y0, x0, c]
                out[i, b, c] = np.float32(np.int32(total)) / pixels


def similar_sums(keys: Array, others: Array, values: Array) -> Array:
    """For each of (D, n) keys, the sums of (m, K) values weighted by likeness: (K, n) float32.

    `others` is (m, D), D is at most 16, and all are float32. The weight of one of them is t^4,
    squared twice, with t = 1 / (1 + the squared distance). Every sum runs in index order, the
    distance's from that 1. Keep distances below 10^4, so that nothing is denormal.
    """
    out = np.zeros((values.shape[1], keys.shape[1]), np.float32)
    _similar_sums(keys, others, values, out)
    return out


@jit
def _similar_sums(keys: Array, others: Array, values: Array, out: Array) -> None:
    weights = np.empty(_BLOCK, np.float32)
    block = np.zeros((len(keys), _BLOCK), np.float32)
    sums = np.empty((len(out), _BLOCK), np.float32)
    for start in range(0, keys.shape[1], _BLOCK):
        size = min(_BLOCK, keys.shape[1] - start)
        for d in range(len(keys)):
            for i in range(size):
                block[d, i] = keys[d, start + i]
        sums[:] = 0
        for j in range(len(others)):
            for i in range(size):
                weights[i] = 1
            for d in range(len(keys)):
                other = others[j, d]
                for i in range(size):
                    weights[i] += (block[d, i] - other) * (block[d, i] - other)
            for i in range(size):
                t = np.float32(1) / weights[i]
                weights[i] = (t * t) * (t * t)
            for k in range(len(sums)):
                value = values[j, k]
                for i in range(size):
                    sums[k, i] += weights[i] * value
        for k in range(len(sums)):
            for i in range(size):
                out[k, start + i] = sums[k, i]
