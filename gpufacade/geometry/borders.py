"""Find the picture inside black or white bars and transparent borders."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_BAR_LEVELS = 0, 255
_NOISE = 4  # the mean distance from that level along a line of a bar
_RINGING_LINES = 8  # beside an edge, in which JPEG makes a bar uneven
_CLEARLY_OFF = 24  # the distance from that level of a pixel that belongs to the picture
_SAMPLES_ON_A_LINE = 256
_LEAST_SIDE = 16  # pixels that the bars must leave


class Box(NamedTuple):
    top: int
    left: int
    bottom: int  # the row after the last
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


def may_have_bars(corners: NDArray[np.uint8]) -> bool:
    """A quick look at an image's corner pixels, since every bar covers two of them."""
    return any((_distances(corners, level) < _CLEARLY_OFF).sum() >= 2 for level in _BAR_LEVELS)


def opaque_box(opaque: NDArray[np.bool_]) -> Box:
    """Around the pixels that are not transparent, or else around all."""
    rows, columns = (np.flatnonzero(opaque.any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return Box(0, 0, len(opaque), opaque.shape[1])
    return Box(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1)


def without_bars(image: NDArray[np.uint8], outer: Box) -> Box:
    """That box of the image, less the bars along its sides."""
    box = outer
    for _ in range(2):  # where bars meet, one's edge shows only once the other is gone
        top, bottom = _bar_widths(image[box.slices])
        box = box._replace(top=box.top + top, bottom=box.bottom - bottom)
        left, right = _bar_widths(image[box.slices].swapaxes(0, 1))
        box = box._replace(left=box.left + left, right=box.right - right)
    # A white strip along the top alone is far more often a sky over a level roof.
    is_sky = box[1:] == outer[1:] and image[outer.top, outer.left].mean() > 128
    return outer if is_sky else box


def _bar_widths(lines: NDArray[np.uint8]) -> tuple[int, int]:
    """How many of the first lines belong to a bar, and how many of the last."""
    lines = lines[:, :: -(-lines.shape[1] // _SAMPLES_ON_A_LINE)]
    first, last = (
        max(_bar_width(inwards, level) for level in _BAR_LEVELS) for inwards in (lines, lines[::-1])
    )
    return (first, last) if len(lines) - first - last >= _LEAST_SIDE else (0, 0)


def _bar_width(lines: NDArray[np.uint8], level: int) -> int:
    """A bar ends in a straight edge. A white or a black sky ends in a skyline, and is no bar."""
    if _distances(lines[0], level).mean() > _NOISE:
        return 0
    distances = _distances(lines, level)
    even = int((distances.mean(axis=1) > _NOISE).argmax())
    # Leave out the ends of the lines that lie in other bars.
    crossing = np.flatnonzero(distances.mean(axis=0) > _NOISE)
    if not len(crossing):
        return 0
    beside = distances[even : even + _RINGING_LINES, crossing[0] : crossing[-1] + 1]
    is_picture = (beside >= _CLEARLY_OFF).mean(axis=1) > 0.5
    return even + int(is_picture.argmax()) if is_picture.any() else 0


def _distances(pixels: NDArray[np.uint8], level: int) -> NDArray[Any]:
    return np.asarray(np.abs(pixels.astype(np.int16) - level).max(axis=-1))
