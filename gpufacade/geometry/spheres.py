"""See an equirectangular panorama through ordinary cameras, and merge what is found there."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Shape
from gpufacade.geometry.resizing import resized_picture
from gpufacade.io.metadata import Coverage

Floats = NDArray[np.float64]


class _Ring(NamedTuple):
    """Square views around the camera, in degrees. Together the rings see the whole sphere."""

    pitch: float  # above the horizon
    field: float  # of view, along a side
    spacing: float  # between the views, at most
    weight: int  # where rings overlap


_LEVEL = _Ring(0, 70, 45, 8)  # it keeps walls upright, as in most training photos
_RINGS = _LEVEL, _Ring(58, 70, 60, 1), _Ring(-60, 90, 90, 1)
_LEVEL_REACH = 32  # the level ring sees at least this far above and below the horizon
_FRACTION = 16  # of a pixel, to which places are rounded
_VIEWS_KEPT = 40  # whose tables stay in memory: those of two kinds of panorama


class View(NamedTuple):
    yaw: float  # degrees from the panorama's left edge
    ring: _Ring


class _Lookup(NamedTuple):
    """Places in a picture that has one more row and column, from `_padded`."""

    pixels: NDArray[np.int32]  # above and to the left of each place
    fractions: NDArray[np.uint8]  # (2, n, 1): how far down and across from there


class Sphere:
    """The views of one panorama."""

    def __init__(self, shape: Shape, coverage: Coverage, working_pixels: int) -> None:
        self.coverage, self._side = coverage, max(math.isqrt(working_pixels), 2)
        has_sky, has_ground = coverage.top > _LEVEL_REACH, coverage.bottom < -_LEVEL_REACH
        self.views = [
            View(coverage.width * (place + 0.5) / count, ring)
            for ring, is_needed in zip(_RINGS, (True, has_sky, has_ground), strict=True)
            if is_needed and (count := math.ceil(coverage.width / ring.spacing))
            for place in range(count)
        ]
        degrees = coverage.top - coverage.bottom, coverage.width
        self.view_area = round(math.prod(shape) * _LEVEL.field**2 / math.prod(degrees))
        # The views are taken from a copy that is about as sharp as they are.
        height, width = (max(round(span * self._side / _LEVEL.field), 2) for span in degrees)
        self._source_shape, self._map_shape = (height, width), (height // 2, width // 2)

    def __len__(self) -> int:
        return len(self.views)

    def cut(self, image: Array) -> Iterator[Array]:
        """The picture that each view shows."""
        source = _padded(resized_picture(image, self._source_shape), self.coverage.width == 360)
        for view in self.views:
            lookup = _in_panorama(view, self._side, self.coverage, self._source_shape)
            yield _sampled(source, lookup).reshape(self._side, self._side, 3)

    def merged(self, maps: Iterable[Array], depth: int) -> Array:
        """One map from each view's (h, w, depth) uint8 map. Each counts most in its middle."""
        xp, resident = backend.xp, backend.device.resident
        sums = xp.zeros((math.prod(self._map_shape), depth), np.int32)
        totals = xp.zeros((len(sums), 1), np.int32)
        for view, own in zip(self.views, maps, strict=True):
            cells, weights, lookup = _in_view(view, len(own), self.coverage, self._map_shape)
            sums[resident(cells)] += _sampled(_padded(own, False), lookup) * resident(weights)
            totals[resident(cells)] += resident(weights)
        return ((sums + totals // 2) // totals).astype(np.uint8).reshape(*self._map_shape, depth)


@lru_cache(maxsize=_VIEWS_KEPT)
def _in_panorama(view: View, side: int, coverage: Coverage, shape: Shape) -> _Lookup:
    """Where each pixel of a view lies in a panorama of that shape."""
    offsets = ((np.arange(side) + 0.5) * 2 / side - 1) * _half_width(view)
    right, up = np.meshgrid(offsets, -offsets)
    up, ahead = _pitched(up, np.ones_like(up), view.ring.pitch)
    longitudes = view.yaw + np.degrees(np.arctan2(right, ahead))
    latitudes = np.degrees(np.arctan2(up, np.hypot(right, ahead)))
    rows = (coverage.top - latitudes) / (coverage.top - coverage.bottom) * shape[0] - 0.5
    columns = longitudes / coverage.width * shape[1] - 0.5
    columns = columns % shape[1] if coverage.width == 360 else columns.clip(0, shape[1] - 1)
    return _lookup(rows.clip(0, shape[0] - 1), columns, shape[1])


@lru_cache(maxsize=_VIEWS_KEPT)
def _in_view(
    view: View, side: int, coverage: Coverage, shape: Shape
) -> tuple[NDArray[Any], NDArray[np.int32], _Lookup]:
    """The cells of a panorama that a view sees, their (n, 1) weights, and their places in it."""
    down, across = ((np.arange(length) + 0.5) / length for length in shape)
    latitudes = np.radians(coverage.top - down * (coverage.top - coverage.bottom))[:, None]
    longitudes = np.radians(across * coverage.width - view.yaw)
    right = np.cos(latitudes) * np.sin(longitudes)
    up, ahead = _pitched(
        np.sin(latitudes), np.cos(latitudes) * np.cos(longitudes), -view.ring.pitch
    )
    reach = ahead * _half_width(view)
    seen = np.maximum(abs(right), abs(up)) < reach
    x, y = right[seen] / reach[seen], -up[seen] / reach[seen]  # from -1 to 1
    weights = 1 + np.rint(255 * view.ring.weight * (1 - abs(x)) * (1 - abs(y))).astype(np.int32)
    rows, columns = (((place + 1) * side / 2 - 0.5).clip(0, side - 1) for place in (y, x))
    return np.flatnonzero(seen), weights[:, None], _lookup(rows, columns, side)


def _half_width(view: View) -> float:
    """Of a view's picture, at a distance of 1."""
    return math.tan(math.radians(view.ring.field / 2))


def _pitched(up: Floats, ahead: Floats, degrees: float) -> tuple[Floats, Floats]:
    """Directions turned upwards."""
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return up * cosine + ahead * sine, ahead * cosine - up * sine


def _lookup(rows: Floats, columns: Floats, width: int) -> _Lookup:
    """Rounding the places hides the last bits, in which libraries' trigonometry differs."""
    places = np.rint(np.stack([rows.ravel(), columns.ravel()]) * _FRACTION).astype(np.int32)
    (top, left), fractions = np.divmod(places, _FRACTION)
    return _Lookup(top * (width + 1) + left % width, fractions.astype(np.uint8)[..., None])


def _padded(picture: Array, wraps: bool) -> Array:
    """With a copy of its last row, and of its last column or, if it wraps, its first."""
    picture = backend.xp.concatenate([picture, picture[-1:]])
    return backend.xp.concatenate([picture, picture[:, :1] if wraps else picture[:, -1:]], axis=1)


def _sampled(padded: Array, lookup: _Lookup) -> Array:
    """The (n, channels) uint8 values at those places, interpolated linearly."""
    values, width = padded.reshape(-1, padded.shape[2]), padded.shape[1]
    pixels = backend.device.resident(lookup.pixels)
    down, across = backend.device.resident(lookup.fractions).astype(np.uint16)

    def along(row: int) -> Array:
        left, right = (
            backend.xp.take(values[row * width + step :], pixels, axis=0) for step in (0, 1)
        )
        return left * (_FRACTION - across) + right * across

    total = along(0) * (_FRACTION - down) + along(1) * down
    return ((total + _FRACTION**2 // 2) // _FRACTION**2).astype(np.uint8)
