"""Find the straight edges of a photo.

Neighbouring pixels whose gradients point the same way are grown into regions, and a line is fitted
to each, as in Burns, Hanson and Riseman (1986) and in the line segment detector LSD.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.jit import jit
from gpufacade.geometry.lenses import Floats

_MOST_PIXELS = 90_000  # that are looked at
_LEAST_GRADIENT = 32  # by Sobel's operator, which gives 4 for a step of one grey level
_SEED_GRADIENTS = 160, 56  # regions start at strong edges first, so that those keep their flanks
_LEAST_AGREEMENT = math.cos(math.radians(25))
_LEAST_PIXELS = 14
_LEAST_LENGTH = 8
_LEAST_SLENDERNESS = 4  # length over width


def find_segments(image: NDArray[np.uint8]) -> Floats:
    """The (n, 2, 2) ends of an RGB image's straight edges, as (row, column)."""
    step = max(math.ceil(math.sqrt(image.shape[0] * image.shape[1] / _MOST_PIXELS)), 1)
    height, width = (length // step for length in image.shape[:2])
    if min(height, width) < 3:
        return np.zeros((0, 2, 2))
    # Each square of that side is sampled at four pixels, around its middle.
    green, near, far = image[: height * step, : width * step, 1], step // 4, step - 1 - step // 4
    pairs = np.add(green[near::step], green[far::step], dtype=np.int16)
    grey = (pairs[:, near::step] + pairs[:, far::step]) >> 2

    down, across = np.zeros((2, height, width), np.int16)
    pairs = grey[:, :-1] + grey[:, 1:]
    smooth = pairs[:, :-1] + pairs[:, 1:]
    np.subtract(smooth[2:], smooth[:-2], out=down[1:-1, 1:-1])
    pairs = grey[:-1] + grey[1:]
    smooth = pairs[:-1] + pairs[1:]
    np.subtract(smooth[:, 2:], smooth[:, :-2], out=across[1:-1, 1:-1])

    moments = np.empty((grey.size // _LEAST_PIXELS, 6))
    strengths, queue = np.empty(grey.size, np.int16), np.empty(grey.size, np.uint32)
    count = _grow(down.ravel(), across.ravel(), width, strengths, queue, moments)
    return (_fitted(moments[:count]) + 0.5) * step


@jit
def _grow(
    down: NDArray[np.int16],  # IN: the gradients, row after row, and 0 along the border
    across: NDArray[np.int16],  # IN
    width: int,
    strengths: NDArray[np.int16],  # room for the gradients' lengths; negative once in a region
    queue: NDArray[np.uint32],  # room for one region's pixels
    moments: Floats,  # OUT: each region's sums of 1, y, x, yy, yx and xx, weighted by strength
) -> int:
    """Returns how many regions there are. Numba is quicker with unsigned indices."""
    for pixel in range(len(strengths)):
        strengths[pixel] = np.sqrt(
            np.float32(down[pixel] * down[pixel] + across[pixel] * across[pixel])
        )
    count = 0
    for least in _SEED_GRADIENTS:
        for seed in range(len(strengths)):
            if strengths[seed] < least:
                continue
            queue[0], strengths[seed], size, done = seed, -strengths[seed], 1, 0
            sum_down, sum_across = float(down[seed]), float(across[seed])
            while done < size:
                way_down, way_across = sum_down, sum_across
                needed = _LEAST_AGREEMENT * math.sqrt(way_down * way_down + way_across * way_across)
                middle = np.int64(queue[np.uint64(done)])
                for row in range(-1, 2):
                    for column in range(-1, 2):
                        at = np.uint64(middle + row * width + column)
                        own, along = strengths[at], down[at] * way_down + across[at] * way_across
                        if (own >= _LEAST_GRADIENT) & (along >= needed * own):
                            sum_down, sum_across = sum_down + down[at], sum_across + across[at]
                            queue[np.uint64(size)], strengths[at] = at, -own
                            size += 1
                done += 1
            if size >= _LEAST_PIXELS:
                total = ys = xs = yys = yxs = xxs = 0.0
                for member in range(size):
                    weight, y = -float(strengths[queue[member]]), int(queue[member] / width)
                    x = queue[member] - y * width
                    total, ys, xs = total + weight, ys + weight * y, xs + weight * x
                    yys, yxs, xxs = yys + weight * y * y, yxs + weight * y * x, xxs + weight * x * x
                for place, moment in enumerate((total, ys, xs, yys, yxs, xxs)):
                    moments[count, place] = moment
                count += 1
    return count


def _fitted(moments: Floats) -> Floats:
    """The ends of even bars that have those moments, if they are long and slender."""
    y, x, yy, yx, xx = (moments[:, 1:] / moments[:, :1]).T
    yy, yx, xx = yy - y * y, yx - y * x, xx - x * x
    spread = np.hypot(xx - yy, 2 * yx)
    lengths, widths = np.sqrt(6 * (xx + yy + spread)), np.sqrt(6 * abs(xx + yy - spread))
    angles = np.arctan2(2 * yx, xx - yy) / 2
    halves = np.column_stack([np.sin(angles), np.cos(angles)]) * lengths[:, None] / 2
    middles = np.column_stack([y, x])
    kept = lengths >= np.maximum(_LEAST_LENGTH, _LEAST_SLENDERNESS * widths)
    return np.stack([(middles - halves)[kept], (middles + halves)[kept]], axis=1)
