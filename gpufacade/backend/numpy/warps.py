"""Change the perspective or the colours of RGB uint8 images."""

from functools import partial

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.jit import jit
from gpufacade.backend.stacks import Shape, Stack


def warp(image: Array, matrix: Array, shape: Shape) -> Array:
    """An (H, W, 3) image seen through a homography, at that shape. It needs no other memory.

    The (3, 3) float32 host `matrix` takes (column, row, 1) of the result to the image, both counted
    in pixel centres. Values are interpolated linearly, and past the borders the edge pixels repeat.
    `_warp` defines the rounding.
    """
    out = np.empty((*shape, 3), np.uint8)
    threads.split(partial(_warp, image, matrix, out), shape[0], 1 + 50_000 // shape[1])
    return out


@jit
def _warp(image: Array, matrix: Array, out: Array, start: int, stop: int) -> None:
    last_row, last_column = image.shape[0] - 1, image.shape[1] - 1
    for y in range(start, stop):
        for x in range(out.shape[1]):
            u, v = np.float32(x), np.float32(y)
            depth = matrix[2, 0] * u + matrix[2, 1] * v + matrix[2, 2]
            column = (matrix[0, 0] * u + matrix[0, 1] * v + matrix[0, 2]) / depth
            row = (matrix[1, 0] * u + matrix[1, 1] * v + matrix[1, 2]) / depth
            down, across = row - np.floor(row), column - np.floor(column)
            top, left = int(np.floor(row)), int(np.floor(column))
            upper = np.uint64(min(max(top, 0), last_row))
            lower = np.uint64(min(max(top + 1, 0), last_row))
            near = np.uint64(min(max(left, 0), last_column))
            far = np.uint64(min(max(left + 1, 0), last_column))
            for channel in range(3):
                above = (1.0 - across) * image[upper, near, channel]
                above += across * np.float32(image[upper, far, channel])
                below = (1.0 - across) * image[lower, near, channel]
                below += across * np.float32(image[lower, far, channel])
                level = np.float32((1.0 - down) * above + down * below)
                out[y, x, channel] = int(level + np.float32(0.5))


def recolour(images: Stack, saturations: Array, tones: Array) -> Stack:
    """Scale each value's distance from grey, and then look it up in a tone curve.

    Grey is (red + 2 green + blue) // 4. The host tables have, for each image, an int32 saturation
    in 64ths, and (256, 3) uint8 tones.
    """
    out = np.empty_like(images.values)
    for own in zip(images.pictures(), saturations, tones, images.frames.split(out), strict=True):
        _recolour(*own)
    return Stack(images.frames, out)


@jit
def _recolour(image: Array, saturation: int, tones: Array, out: Array) -> None:
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            grey = (np.int64(image[y, x, 0]) + 2 * image[y, x, 1] + image[y, x, 2]) >> 2
            for channel in range(3):
                level = grey + ((image[y, x, channel] - grey) * saturation >> 6)
                out[y, x, channel] = tones[min(max(level, 0), 255), channel]
