"""Shrink pictures by whole factors, and paint classes over them.

`sides` has the rows and columns of a block for each picture. The result, in `frames`, has a pixel
for each of the first blocks, all of which lie inside the picture.
"""

from collections.abc import Sequence

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Frames, Shape, Stack


def block_means(images: Stack, sides: Sequence[Shape], frames: Frames) -> Stack:
    """Of RGB uint8 images, with halves rounded up."""
    out = np.empty((frames.pixels, 3), np.uint8)
    for image, (rows, columns), own in zip(
        images.pictures(), sides, frames.split(out), strict=True
    ):
        height, width, _ = own.shape
        image = image[: height * rows, : width * columns]
        # Summing whole rows is several times faster than summing blocks: columns become rows too.
        sums = image.reshape(height, rows, -1, 3).sum(axis=1, dtype=np.uint32)
        sums = np.ascontiguousarray(sums.transpose(1, 0, 2))
        sums = sums.reshape(width, columns, height, 3).sum(axis=1, dtype=np.uint32)
        own[:] = ((sums + rows * columns // 2) // (rows * columns)).transpose(1, 0, 2)
    return Stack(frames, out)


def block_centres(planes: Stack, sides: Sequence[Shape], frames: Frames) -> Stack:
    """Of planes of any integer type, the value at (rows // 2, columns // 2) of each block."""
    out = np.empty(frames.pixels, planes.values.dtype)
    for plane, (rows, columns), own in zip(
        planes.pictures(), sides, frames.split(out), strict=True
    ):
        own[:] = plane[rows // 2 :: rows, columns // 2 :: columns][: len(own), : own.shape[1]]
    return Stack(frames, out)


def paint(images: Stack, classes: Array, palette: Array) -> Stack:
    """RGB uint8 images under (pixels,) int32 classes; class k has colour k + 1 of a host palette.

    A pixel whose class differs from that below it or to its right gets the colour. Any other gets
    half of that, rounded down, plus (red + 2 green + blue) // 8.
    """
    frames = images.frames
    outline = np.zeros(frames.pixels, bool)
    for plane, own in zip(frames.split(classes), frames.split(outline), strict=True):
        own[:-1] = plane[:-1] != plane[1:]
        own[:, :-1] |= plane[:, :-1] != plane[:, 1:]
    red, green, blue = (channel.astype(np.uint16) for channel in images.values.T)
    half_grey = ((red + 2 * green + blue) >> 3).astype(np.uint8) * ~outline
    half_and_full = np.stack([palette // 2, palette], axis=1).reshape(-1, 3)
    painted = np.take(half_and_full, classes * 2 + 2 + outline, axis=0)
    for channel in range(3):  # several times faster than broadcasting over the short axis
        painted[:, channel] += half_grey
    return Stack(frames, painted)
