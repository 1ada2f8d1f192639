"""Colour and texture at each pixel."""

from typing import Any

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.jit import helper, jit
from gpufacade.backend.numpy._vectors import (
    convert,
    load,
    maximum,
    minimum,
    square_root,
    store,
    where,
)
from gpufacade.backend.numpy.boxes import integral
from gpufacade.backend.stacks import Stack

_CHANNELS = 32
_WORDS = _CHANNELS // 4
_REACH = 10  # of the widest filter
_LANES = 8


def channels(images: Stack) -> Stack:
    """32 uint8 channels for each pixel of RGB images. Past the borders the edge pixels repeat.

    `_channels` defines them, and `features.scene.description.CHANNELS` names them.
    """
    out = np.empty((images.frames.pixels, _CHANNELS), np.uint8)
    for image, own in zip(images.pictures(), images.frames.split(out), strict=True):
        # The right margin has room for a whole vector at the last pixel.
        margins = (0, 0), (_REACH, _REACH), (_REACH, _REACH + _LANES)
        colours = np.pad(np.ascontiguousarray(image.transpose(2, 0, 1)), margins, "edge")
        red, green, blue = colours.astype(np.uint16)
        grey = ((77 * red + 150 * green + 29 * blue + 128) >> 8).astype(np.uint8)
        sums = integral(Stack.of([grey[:, :, None]]), 1).values
        _channels(colours, grey, sums, np.empty((_WORDS, _LANES), np.int32), own.view(np.int32))
    return Stack(images.frames, out)


@helper
def _levels(plane: Array, at: int) -> Any:
    return convert(load(plane, at, _LANES), np.int32)


@helper
def _magnitude(value: Any) -> Any:
    return maximum(value, 0 - value)


@helper
def _byte(value: Any) -> Any:
    return minimum(maximum(value, 0), 255)


@helper
def _root(value: Any) -> Any:
    return convert(square_root(convert(minimum(maximum(value, 0), 65535), np.float32)), np.int32)


@helper
def _quotient(above: Any, below: Any) -> Any:
    return convert(convert(above, np.float32) / convert(below, np.float32), np.int32)


@helper
def _packed(first: Any, second: Any, third: Any, fourth: Any) -> Any:
    return first | second << 8 | third << 16 | fourth << 24


@helper
def _box(corner: tuple[Array, int, int], rows: tuple[int, int], columns: tuple[int, int]) -> Any:
    """The sum over those rows and columns, both ends included, counted from the pixel."""
    sums, at, pitch = corner
    upper, lower = at + rows[0] * pitch, at + (rows[1] + 1) * pitch
    left, right = columns[0], columns[1] + 1
    below = load(sums, lower + right, _LANES) - load(sums, lower + left, _LANES)
    return below - load(sums, upper + right, _LANES) + load(sums, upper + left, _LANES)


@jit
def _channels(colours: Array, grey: Array, sums: Array, words: Array, out: Array) -> None:
    """`colours` is (3, ...) and padded like `grey`, whose summed-area table is `sums`."""
    height, width, _ = out.shape
    pitch, plane = grey.shape[1], grey.size
    for y in range(height):
        for x in range(0, width, _LANES):
            at = (y + _REACH) * pitch + x + _REACH
            corner = sums, at + y + _REACH, pitch + 1
            red, green = _levels(colours, at), _levels(colours, at + plane)
            blue = _levels(colours, at + 2 * plane)
            light = red + green + blue + 48
            centre, west, east = _levels(grey, at), _levels(grey, at - 1), _levels(grey, at + 1)
            north, south = _levels(grey, at - pitch), _levels(grey, at + pitch)
            north_west, north_east = _levels(grey, at - pitch - 1), _levels(grey, at - pitch + 1)
            south_west, south_east = _levels(grey, at + pitch - 1), _levels(grey, at + pitch + 1)

            sobel_x = north_east + 2 * east + south_east - north_west - 2 * west - south_west
            sobel_y = south_west + 2 * south + south_east - north_west - 2 * north - north_east
            across, down = _magnitude(sobel_x), _magnitude(sobel_y)
            strength = _quotient(255 * (across + down), across + down + 24)
            steep, flat = (
                where(2 * down < across, strength, 0),
                where(2 * across < down, strength, 0),
            )
            upright = where(8 * down < across, strength, 0)
            level = where(8 * across < down, strength, 0)

            edge_x = _box(corner, (-6, 6), (1, 2)) - _box(corner, (-6, 6), (-2, -1))
            edge_y = _box(corner, (1, 2), (-6, 6)) - _box(corner, (-2, -1), (-6, 6))
            wide_x = _box(corner, (-10, 10), (1, 6)) - _box(corner, (-10, 10), (-6, -1))
            wide_y = _box(corner, (1, 6), (-10, 10)) - _box(corner, (-6, -1), (-10, 10))
            line_x = 2 * _box(corner, (-4, 4), (0, 0)) - _box(corner, (-4, 4), (-2, -2))
            line_x -= _box(corner, (-4, 4), (2, 2))
            line_y = 2 * _box(corner, (0, 0), (-4, 4)) - _box(corner, (-2, -2), (-4, 4))
            line_y -= _box(corner, (2, 2), (-4, 4))
            small = _box(corner, (-2, 2), (-2, 2))
            spot = 25 * centre - small
            blob = 441 * small - 25 * _box(corner, (-10, 10), (-10, 10))
            speckle = 121 * centre - _box(corner, (-5, 5), (-5, 5))
            chequer = _box(corner, (-3, -1), (-3, -1)) + _box(corner, (1, 3), (1, 3))
            chequer -= _box(corner, (-3, -1), (1, 3)) + _box(corner, (1, 3), (-3, -1))

            tint_steps = 0 * centre
            for step in (1, pitch):
                ahead = _levels(colours, at + step) - _levels(colours, at + step + 2 * plane)
                behind = _levels(colours, at - step) - _levels(colours, at - step + 2 * plane)
                tint_steps += _magnitude(ahead - behind)
            turns, last = 0 * centre, west > centre + 1
            for other in (north_west, north, north_east, east, south_east, south, south_west, west):
                is_brighter = other > centre + 1
                turns += convert(is_brighter != last, np.int32)
                last = is_brighter

            redness = _byte(128 + _quotient(768 * (red - green), light))
            yellowness = _byte(128 + _quotient(256 * (red + green - 2 * blue), light))
            greenness = _byte(96 + _quotient(768 * (2 * green - red - blue), light))
            spread = maximum(red, maximum(green, blue)) - minimum(red, minimum(green, blue))
            packed = (
                _packed(centre, redness, yellowness, _root(64 * (across + down))),
                _packed(
                    _root(16 * _magnitude(edge_x)),
                    _root(16 * _magnitude(edge_y)),
                    _root((0 - blob) >> 5),
                    _root(blob >> 5),
                ),
                _packed(upright, level, strength - steep - flat, greenness),
                _packed(
                    steep - upright,
                    where(sobel_x * sobel_y > 0, flat - level, 0),
                    where(sobel_x * sobel_y < 0, flat - level, 0),
                    _byte(_quotient(1024 * spread, light)),
                ),
                _packed(
                    _root(16 * edge_x),
                    _root(16 * edge_y),
                    _root(32 * _magnitude(line_x)),
                    _root(-32 * line_y),
                ),
                _packed(
                    _root(32 * line_y), _root(-32 * spot), _root(32 * spot), _root(512 * tint_steps)
                ),
                _packed(
                    _root(48 * _magnitude(chequer)),
                    _root(3 * _magnitude(wide_x)),
                    _root(3 * _magnitude(wide_y)),
                    31 * turns,
                ),
                _packed(
                    255 - strength,
                    _byte(4 * (80 - centre)),
                    _byte(4 * (centre - 180)),
                    _root(4 * _magnitude(speckle)),
                ),
            )
            for word in range(_WORDS):
                store(words, word * _LANES, packed[word])
            for lane in range(min(_LANES, width - x)):
                for word in range(_WORDS):
                    out[y, x + lane, word] = words[word, lane]
