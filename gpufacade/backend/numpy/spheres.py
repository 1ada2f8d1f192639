"""Cut views from panoramas, merge maps of those views, and find the feet of their walls.

Places are worked out in float32, one rounded operation after another, and then rounded to
sixteenths of a pixel. Values there are interpolated linearly, in integers.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.jit import helper, jit
from gpufacade.backend.rays import Panorama, Rays
from gpufacade.backend.stacks import Frames, Stack

_ROWS_FOR_A_THREAD = 64
_ZERO, _HALF, _ONE, _TWO, _EIGHT, _SIXTEEN = map(np.float32, (0, 0.5, 1, 2, 8, 16))
_TINY, _RIGHT_ANGLE = np.float32(1e-12), np.float32(1.5707964)
# A least-squares fit of atan(t) / t by t², for t up to 1. The angle is within 2e-6 radians.
_ATAN = tuple(
    map(np.float32, (0.9999798, -0.3326554, 0.1936695, -0.1166488, 0.0528209, -0.0117694))
)


def views(panorama: Panorama, rays: Sequence[Rays], turns: Array) -> Stack:
    """A picture for each `Rays`, of what they meet once its (3, 3) host matrix has turned them.

    Past the panorama's borders, its edge pixels repeat.
    """
    frames = Frames(own.shape for own in rays)
    out = np.empty((frames.pixels, panorama.picture.shape[2]), np.uint8)

    def fill(own: Rays, turn: Array, view: Array, start: int, stop: int) -> None:
        places, by_axis = np.empty((2, own.shape[1]), np.int32), own.columns.T.copy()
        _view(*panorama, own.rows[start:stop], by_axis, turn, places, view[start:stop])

    for own, turn, view in zip(rays, turns, frames.split(out), strict=True):
        threads.split(partial(fill, own, turn, view), len(view), _ROWS_FOR_A_THREAD)
    return Stack(frames, out)


@jit
def _view(
    picture: Array,
    scales: Array,
    wraps: bool,
    rows: Array,
    columns: Array,
    turn: Array,
    places: Array,
    out: Array,
) -> None:
    height, width, depth = picture.shape
    for y in range(len(rows)):
        for x in range(columns.shape[1]):  # apart, so that it takes vector instructions
            down, right, ahead = _turned(turn, rows[y, 0], rows[y, 1], columns[0, x], columns[1, x])
            latitude = _angle(down, np.sqrt(right * right + ahead * ahead))
            places[0, x] = _sixteenths(scales[0] + latitude * scales[1])
            places[1, x] = _sixteenths(scales[2] + _angle(right, ahead) * scales[3])
        for x in range(columns.shape[1]):
            upper, lower, fall = _neighbours(places[0, x], height, False)
            near, far, step = _neighbours(places[1, x], width, wraps)
            for channel in range(depth):
                out[y, x, channel] = _mixed(picture, upper, lower, fall, near, far, step, channel)


def merged(maps: Stack, cameras: Array, weights: Array, rays: Rays) -> Array:
    """The weighted mean of the uint8 maps that each ray meets, or 0: (h, w, depth) uint8.

    A map's (3, 3) host matrix in `cameras` takes a ray to (y z, x z, z), where y and x run from 0
    to 1 down and across the map. It counts for 1 at its edges, and up to its float32 host weight
    more in the middle.
    """
    out = np.empty((*rays.shape, maps.values.shape[1]), np.uint8)
    pictures, by_axis = maps.pictures(), rays.columns.T.copy()

    def fill(start: int, stop: int) -> None:
        spots = np.empty((3, rays.shape[1]), np.int32)
        for first in range(start, stop, _ROWS_FOR_A_THREAD):  # whose sums stay in the cache
            band = slice(first, min(first + _ROWS_FOR_A_THREAD, stop))
            sums = np.zeros((*out[band].shape[:2], out.shape[2] + 1), np.uint32)
            for picture, camera, weight in zip(pictures, cameras, weights, strict=True):
                _add(picture, camera, weight, rays.rows[band], by_axis, spots, sums)
            _divide(sums, out[band])

    threads.split(fill, len(out), _ROWS_FOR_A_THREAD)
    return out


@jit
def _add(
    picture: Array,
    camera: Array,
    weight: np.float32,
    rows: Array,
    columns: Array,
    spots: Array,
    sums: Array,
) -> None:
    """The last of a cell's sums is that of the weights."""
    height, width, depth = picture.shape
    for row in range(len(rows)):
        for at in range(columns.shape[1]):
            y, x, z = _turned(camera, rows[row, 0], rows[row, 1], columns[0, at], columns[1, at])
            is_seen = (y > _ZERO) & (y < z) & (x > _ZERO) & (x < z)
            y = y / z if is_seen else _ZERO
            x = x / z if is_seen else _ZERO
            centrality = _TWO * min(x, _ONE - x) * min(_EIGHT * min(y, _ONE - y), _ONE)
            spots[0, at] = _sixteenths(y * np.float32(height) - _HALF)
            spots[1, at] = _sixteenths(x * np.float32(width) - _HALF)
            spots[2, at] = np.int32(weight * centrality) + is_seen
        for at in range(columns.shape[1]):
            share = spots[2, at]
            if share > 0:
                upper, lower, fall = _neighbours(spots[0, at], height, False)
                near, far, step = _neighbours(spots[1, at], width, False)
                for channel in range(depth):
                    value = _mixed(picture, upper, lower, fall, near, far, step, channel)
                    sums[row, at, channel] += share * value
                sums[row, at, depth] += share


@jit
def _divide(sums: Array, out: Array) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            total = np.uint32(max(sums[y, x, out.shape[2]], 1))
            for channel in range(out.shape[2]):
                out[y, x, channel] = np.uint32(sums[y, x, channel] + total // 2) // total


def feet(scores: Array, stands: Array, first: int, stop: int, gap: int, default: int) -> Array:
    """(w,) int32: for each column of (h, w, K) uint8 scores, the row at which its wall has ended.

    A cell is no wall if its first highest class is 0 in the uint8 host table `stands`. From row
    `first` down, a wall ends once over `gap` cells are none. If it lasts until `stop`: `default`.
    """
    out = np.full(scores.shape[1], default, np.int32)
    _feet(scores, stands, first, stop, gap, out)
    return out


@jit
def _feet(scores: Array, stands: Array, first: int, stop: int, gap: int, out: Array) -> None:
    for x in range(len(out)):
        others = 0
        for y in range(first, stop):
            best = 0
            for channel in range(1, len(stands)):
                best = channel if scores[y, x, channel] > scores[y, x, best] else best
            others += stands[best] == 0
            if others > gap:
                out[x] = y
                break


def clear_below(scores: Array, feet: Array, stands: Array, taker: int) -> None:
    """From each column's row in `feet` down, add to the taker's score, up to 255, those of the
    classes that are 1 in the uint8 host table `stands`, and set them to 0."""
    _clear_below(scores, feet, stands, taker)


@jit
def _clear_below(scores: Array, feet: Array, stands: Array, taker: int) -> None:
    for y in range(scores.shape[0]):
        for x in range(scores.shape[1]):
            if y >= feet[x]:
                taken = 0
                for channel in range(len(stands)):
                    taken += scores[y, x, channel] * stands[channel]
                    scores[y, x, channel] *= 1 - stands[channel]
                scores[y, x, taker] = min(scores[y, x, taker] + taken, 255)


@helper
def _turned(
    matrix: Array, down: np.float32, level: np.float32, right: np.float32, ahead: np.float32
) -> tuple[np.float32, np.float32, np.float32]:
    right, ahead = level * right, level * ahead
    return (
        matrix[0, 0] * down + matrix[0, 1] * right + matrix[0, 2] * ahead,
        matrix[1, 0] * down + matrix[1, 1] * right + matrix[1, 2] * ahead,
        matrix[2, 0] * down + matrix[2, 1] * right + matrix[2, 2] * ahead,
    )


@helper
def _angle(y: np.float32, x: np.float32) -> np.float32:
    """atan2, whose last bits would differ from one library to the next."""
    t = min(abs(x), abs(y)) / max(abs(x), abs(y), _TINY)
    s, (c0, c1, c2, c3, c4, c5) = t * t, _ATAN
    angle: np.float32 = t * (c0 + s * (c1 + s * (c2 + s * (c3 + s * (c4 + s * c5)))))
    angle = _RIGHT_ANGLE - angle if abs(y) > abs(x) else angle
    angle = _TWO * _RIGHT_ANGLE - angle if x < -_TINY else angle
    return -angle if y < -_TINY else angle


@helper
def _sixteenths(place: np.float32) -> np.int32:
    return np.int32(np.floor(place * _SIXTEEN + _HALF))


@helper
def _neighbours(place: int, length: int, wraps: bool) -> tuple[np.uint64, np.uint64, int]:
    """The pixels before and after a place, and the sixteenths of the way between them."""
    before, after, last = place >> 4, (place >> 4) + 1, length - 1
    if wraps:
        before = last if before < 0 else before
        after = 0 if after > last else after
    return np.uint64(min(max(before, 0), last)), np.uint64(min(max(after, 0), last)), place & 15


@helper
def _mixed(
    picture: Array,
    upper: np.uint64,
    lower: np.uint64,
    fall: int,
    near: np.uint64,
    far: np.uint64,
    step: int,
    channel: int,
) -> int:
    at = np.uint64(channel)
    above = picture[upper, near, at] * (16 - step) + picture[upper, far, at] * step
    below = picture[lower, near, at] * (16 - step) + picture[lower, far, at] * step
    return int((above * (16 - fall) + below * fall + 128) >> 8)
