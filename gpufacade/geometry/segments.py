"""Find the straight edges of a photo.

Neighbouring pixels whose gradients point the same way are grown into regions, and a line is fitted
to each, as in Burns, Hanson and Riseman (1986) and in the line segment detector LSD.
"""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpufacade.backend.numpy._jit import jit
from gpufacade.geometry.lenses import Floats

_MOST_PIXELS = 240_000  # that are looked at
_LEAST_GRADIENT = 28  # by Sobel's operator, which gives 4 for a step of one grey level
_SEED_GRADIENTS = 160, 48  # regions start at strong edges first, so that those keep their flanks
_LEAST_AGREEMENT = math.cos(math.radians(25))
_LEAST_PIXELS = 14
_LEAST_LENGTH = 8
_LEAST_SLENDERNESS = 4  # length over width


def find_segments(image: NDArray[np.uint8]) -> Floats:
    """The (n, 2, 2) ends of an RGB image's straight edges, as (row, column)."""
    shrinking = max(math.sqrt(image.shape[0] * image.shape[1] / _MOST_PIXELS), 1)
    step = max(int(shrinking / 2), 1)  # a large photo is only sampled, at twice the density needed
    height, width = (int(length / shrinking) for length in image.shape[:2])
    if min(height, width) < 3:
        return np.zeros((0, 2, 2))
    green = Image.fromarray(np.ascontiguousarray(image[::step, ::step, 1]))
    grey = np.asarray(green.resize((width, height), Image.Resampling.HAMMING), np.int16)

    down, across = np.zeros((2, height, width), np.int16)
    smooth = grey[:, :-2] + 2 * grey[:, 1:-1] + grey[:, 2:]
    down[1:-1, 1:-1] = smooth[2:] - smooth[:-2]
    smooth = grey[:-2] + 2 * grey[1:-1] + grey[2:]
    across[1:-1, 1:-1] = smooth[:, 2:] - smooth[:, :-2]
    strength = np.square(down, dtype=np.float32)
    strength += np.square(across, dtype=np.float32)
    np.sqrt(strength, out=strength)

    moments = np.zeros((grey.size // _LEAST_PIXELS, 6))
    queue = np.empty(grey.size, np.int32)
    count = _grow(down.ravel(), across.ravel(), strength.ravel(), width, queue, moments)
    sampled = (_fitted(moments[:count]) + 0.5) * (green.height / height, green.width / width)
    return (sampled - 0.5) * step + 0.5


@jit
def _grow(
    down: NDArray[np.int16],  # IN: the gradients, row after row, and 0 along the border
    across: NDArray[np.int16],  # IN
    strength: NDArray[np.float32],  # IN: their lengths. OUT: 0 where a region has taken the pixel
    width: int,
    queue: NDArray[np.int32],  # room for one region's pixels
    moments: Floats,  # OUT: each region's sums of 1, y, x, yy, yx and xx, weighted by strength
) -> int:
    count = 0
    for least in _SEED_GRADIENTS:
        for seed in range(len(strength)):
            if strength[seed] < least:
                continue
            queue[0], size, done = seed, 1, 0
            sum_down, sum_across = float(down[seed]), float(across[seed])
            strength[seed] = 0
            while done < size:
                needed = _LEAST_AGREEMENT * math.sqrt(sum_down**2 + sum_across**2)
                way_down, way_across = sum_down, sum_across
                for middle in (queue[done] - width, queue[done] + 0, queue[done] + width):
                    for at in range(middle - 1, middle + 2):
                        own = strength[at]
                        if own >= _LEAST_GRADIENT and (
                            down[at] * way_down + across[at] * way_across >= needed * own
                        ):
                            sum_down, sum_across = sum_down + down[at], sum_across + across[at]
                            queue[size], strength[at] = at, 0
                            size += 1
                done += 1
            if size >= _LEAST_PIXELS:
                for member in range(size):
                    at = queue[member]
                    y, x = at // width, at % width
                    weight = math.sqrt(float(down[at]) ** 2 + float(across[at]) ** 2)
                    moments[count, 0] += weight
                    moments[count, 1] += weight * y
                    moments[count, 2] += weight * x
                    moments[count, 3] += weight * y * y
                    moments[count, 4] += weight * y * x
                    moments[count, 5] += weight * x * x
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
