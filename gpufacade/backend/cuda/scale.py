"""Launches of kernels/scale.cu."""

from collections.abc import Sequence

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._frames import numbers_for, pieces_of, table_of, tiles_of
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import resident
from gpufacade.backend.stacks import Frames, Stack

# As in the kernels.
_STRIP, _GROUP, _BINS = 128, 4, 4096
_STRIP_ROWS = 64
_USUAL_MARGIN = 33  # enough for σ = 8, so that the 42 layers share their padded images
_VALUES_PER_BLOCK = 16_384
_PASSES = 5  # the first leaves at most 47 bits, and each other one takes 12


def blur(image: Array, taps: Array) -> Array:
    height, width, _ = image.shape
    padded, margin, shared = _padded(Stack.of([image]), taps)
    layers = cp.empty((len(taps), height, width, 3), np.float32)
    grid = len(taps), blocks(width, _STRIP), blocks(height, _STRIP_ROWS)
    source = padded.values, margin, padded.frames.shapes[0][1], height, width, _STRIP_ROWS
    launch(
        "scale.blur", grid, _STRIP, *source, resident(taps), taps.shape[1], layers, shared=shared
    )
    return layers


def relief(layer: Array) -> Array:
    out = cp.empty(layer.shape[:2], np.int64)
    launch("scale.relief", blocks(out.size), THREADS, layer, *out.shape, out)
    return out


def blurred_reliefs(images: Stack, taps: Array) -> Array:
    frames, strip_rows = images.frames, _STRIP_ROWS - 2
    padded, margin, shared = _padded(images, taps)
    out = cp.empty((len(taps), frames.pixels), np.int64)
    tiles, first_tiles = tiles_of(frames, strip_rows, _STRIP - 2)
    source = padded.values, table_of(padded.frames), margin
    rest = first_tiles, table_of(frames), len(frames), strip_rows, resident(taps), taps.shape[1]
    launch("scale.blurred_reliefs", (tiles, len(taps)), _STRIP, *source, *rest, out, shared=shared)
    return out


def order_statistics(layers: Array, frames: Frames, ranks: Sequence[int]) -> Array:
    planes = len(layers), len(frames)
    lows, searches = cp.zeros(planes, np.int64), cp.zeros((*planes, 4), np.int64)
    state = lows, searches, cp.zeros((*planes, _BINS), np.int32)
    pieces, first_pieces = pieces_of(frames, _VALUES_PER_BLOCK)
    values = layers, first_pieces, table_of(frames), len(frames), _VALUES_PER_BLOCK
    wanted = numbers_for(frames, ranks)
    for done in range(_PASSES):
        launch("scale.count_in_range", (pieces, len(layers)), THREADS, *values, done == 0, *state)
        launch("scale.narrow_range", planes[::-1], THREADS, wanted, done == 0, *state)
    return lows


def _padded(images: Stack, taps: Array) -> tuple[Stack, int, int]:
    """The images with mirrored margins, the first margin's width, and a block's shared bytes."""
    reach = taps.shape[1]  # the radius, and the relief's one pixel
    margin = max(reach, _USUAL_MARGIN)

    def pad() -> Stack:
        # Outputs and taps are both rounded up to whole groups, and read that much farther.
        more = 2 * (margin + _GROUP)
        frames = Frames((height + more, width + more) for height, width in images.frames.shapes)
        padded = cp.empty(frames.pixels, np.uint32)
        source = images.values, table_of(images.frames), table_of(frames), len(frames)
        launch("scale.pad_images", blocks(len(padded)), THREADS, *source, margin, padded)
        return Stack(frames, padded)

    return images.once(("padded", margin), pad), margin, 8 * (_GROUP + 1) * (_STRIP + 2 * reach)
