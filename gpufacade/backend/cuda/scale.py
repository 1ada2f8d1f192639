"""Launches of kernels/scale.cu."""

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import resident

# As in the kernels.
_STRIP, _GROUP, _BINS = 128, 4, 4096
_STRIP_ROWS = 64
_VALUES_PER_BLOCK = 16_384
_PASSES = 5  # the first leaves at most 47 bits, and each other one takes 12


def blur(image: Array, taps: Array) -> Array:
    height, width, _ = image.shape
    padded, margin, shared = _padded(image[None], taps)
    layers = cp.empty((len(taps), height, width, 3), np.float32)
    grid = len(taps), blocks(width, _STRIP), blocks(height, _STRIP_ROWS)
    source = padded, margin, padded.shape[2], height, width, _STRIP_ROWS
    launch(
        "scale.blur", grid, _STRIP, *source, resident(taps), taps.shape[1], layers, shared=shared
    )
    return layers


def relief(layer: Array) -> Array:
    out = cp.empty(layer.shape[:2], np.int64)
    launch("scale.relief", blocks(out.size), THREADS, layer, *out.shape, out)
    return out


def blurred_reliefs(images: Array, taps: Array) -> Array:
    photos, height, width, _ = images.shape
    padded, margin, shared = _padded(images, taps)
    out = cp.empty((len(taps) * photos, height, width), np.int64)
    grid = len(out), blocks(width, _STRIP - 2), blocks(height, _STRIP_ROWS - 2)
    source = padded, photos, padded.shape[1], margin, padded.shape[2], height, width
    rest = _STRIP_ROWS - 2, resident(taps), taps.shape[1], out
    launch("scale.blurred_reliefs", grid, _STRIP, *source, *rest, shared=shared)
    return out


def order_statistics(planes: Array, rank: int) -> Array:
    count, pixels = len(planes), planes.shape[1] * planes.shape[2]
    lows, searches = cp.zeros(count, np.int64), cp.zeros((count, 4), np.int64)
    state = lows, searches, cp.zeros((count, _BINS), np.int32)
    grid, values = (blocks(pixels, _VALUES_PER_BLOCK), count), (planes, pixels, _VALUES_PER_BLOCK)
    for done in range(_PASSES):
        launch("scale.count_in_range", grid, THREADS, *values, done == 0, *state)
        launch("scale.narrow_range", count, THREADS, rank, done == 0, *state)
    return lows


def _padded(images: Array, taps: Array) -> tuple[Array, int, int]:
    """The images with mirrored margins, the first margin's width, and a block's shared bytes."""
    photos, height, width, _ = images.shape
    margin = taps.shape[1]  # the radius, and the relief's one pixel
    # Outputs and taps are both rounded up to whole groups, and read that much farther.
    rows, pitch = (side + 2 * (margin + _GROUP) for side in (height, width))
    padded = cp.empty((photos, rows, pitch), np.uint32)
    grid = blocks(rows * pitch), photos
    launch("scale.pad_images", grid, THREADS, images, height, width, margin, rows, pitch, padded)
    return padded, margin, 8 * (_GROUP + 1) * (_STRIP + 2 * margin)
