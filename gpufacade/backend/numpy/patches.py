"""The inputs of a network, for a batch of pictures that are grids of square patches.

`cells` is always (pictures, m) int32: patches of each picture, numbered in raster order. A number
below 0 is padding, and is read as 0.
"""

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Frames, Stack

_SHARPNESS = -0.75  # of the cubic filter, as in PyTorch, with which DINOv2 was trained


def cut(images: Stack, cells: Array, side: int) -> Array:
    """(pictures, m, side² × 3): those patches of RGB images whose sides are multiples of `side`."""
    out = np.empty((*cells.shape, side, side * 3), np.uint8)
    for place, image in enumerate(images.pictures()):
        columns = image.shape[1] // side
        y, x = np.divmod(np.maximum(cells[place], 0), columns)
        out[place] = image.reshape(-1, side, columns, side * 3)[y, :, x]
    return out.reshape(*cells.shape, -1)


def taps(sources: Frames, targets: Frames, cells: Array, cubic: bool) -> tuple[Array, Array]:
    """How to read those cells of each target from its source, which is stretched over it.

    Both results are (pictures, m, k): the int32 cells of the source, and their float32 shares.
    k is 16 for a cubic filter, and 4 for a linear one.
    """
    rows, shares = [], []
    for source, target, own in zip(sources.shapes, targets.shapes, cells, strict=True):
        y, x = np.divmod(np.maximum(own, 0), target[1])
        down, down_shares = _along(source[0], target[0], cubic)
        across, across_shares = _along(source[1], target[1], cubic)
        count = down.shape[1]
        vertical, horizontal = np.divmod(np.arange(count * count), count)
        rows.append(down[:, vertical][y] * source[1] + across[:, horizontal][x])
        shares.append(down_shares[:, vertical][y] * across_shares[:, horizontal][x])
    return np.stack(rows), np.stack(shares)


def _along(source: int, target: int, cubic: bool) -> tuple[Array, Array]:
    places = (np.arange(target)[:, None] + 0.5) * source / target - 0.5
    indices = np.floor(places) + (np.arange(-1, 3) if cubic else np.arange(2))
    away = np.abs(indices - places)
    shares = 1 - away
    if cubic:
        near = ((_SHARPNESS + 2) * away - (_SHARPNESS + 3)) * away**2 + 1
        shares = np.where(away <= 1, near, _SHARPNESS * (away - 1) * (away - 2) ** 2)
    return indices.clip(0, source - 1).astype(np.int32), shares.astype(np.float32)


def refit(values: Stack, frames: Frames) -> Stack:
    """Pictures with C uint8 channels, cropped or padded with zeros at the bottom and right."""
    out = Stack(frames, np.zeros((frames.pixels, values.values.shape[1]), np.uint8))
    for source, target in zip(values.pictures(), out.pictures(), strict=True):
        height, width = map(min, source.shape[:2], target.shape[:2])
        target[:height, :width] = source[:height, :width]
    return out
