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
from gpufacade.geometry.resizing import resized_picture, shape_with
from gpufacade.io.photosphere import Coverage

Floats = NDArray[np.float64]


class _Ring(NamedTuple):
    """Like views around the camera. Together the rings see the whole sphere."""

    pitch: float  # degrees above the horizon
    spacing: float  # degrees between the views, at most
    # The picture's edges, from the middle of the view and at a distance of 1.
    half_width: float
    top: float
    bottom: float
    weight: int  # where rings overlap
    share: float = 1  # of a photo's pixels, and so of its time, that each view gets

    def pixels(self, working_pixels: int) -> int:
        return max(round(self.share * working_pixels), 1)

    def shape_with(self, working_pixels: int) -> Shape:
        sides = self.top - self.bottom, 2 * self.half_width
        return shape_with(self.pixels(working_pixels), tuple(round(100 * side) for side in sides))


class Rig(NamedTuple):
    """The rings of views through which a model sees a sphere."""

    level: tuple[_Ring, ...]
    sky: _Ring
    ground: _Ring
    reach: tuple[int, int]  # degrees, between which the level rings see everything
    view_area: int  # square degrees of one of their views
    sharpness: float  # pixels a degree in the sharpest view, over the mean in that one


# As in most training photos, walls are upright and the horizon is low: a shifted lens.
MANY_VIEWS = Rig(
    level=(
        _Ring(0, 45, 0.55, 1.3, -0.55, 16),
        _Ring(0, 36, 0.55, 0.65, -0.25, 32),  # for low or distant houses, which it shows larger
    ),
    sky=_Ring(66, 90, 0.62, 0.62, -0.62, 1),
    ground=_Ring(-45, 90, 1.25, 1.25, -1.1, 1),  # the horizon in sight tells it from sky
    reach=(-26, 50),
    view_area=58 * 80,
    sharpness=1.4,
)
# For a model that magnifies the buildings by itself.
FEW_VIEWS = Rig(
    level=(_Ring(0, 72, 0.8, 1.45, -0.55, 16, share=0.8),),
    sky=_Ring(90, 360, 0.95, 0.95, -0.95, 1, share=0.2),
    ground=MANY_VIEWS.ground._replace(share=0.1),
    reach=(-23, 49),
    view_area=77 * 84,
    sharpness=0.85,
)
_FRACTION = 16  # of a pixel, to which places are rounded
_VIEWS_KEPT = 56  # whose tables stay in memory: those of two kinds of panorama


class _View(NamedTuple):
    yaw: float  # degrees from the panorama's left edge
    ring: _Ring


class _Lookup(NamedTuple):
    """Places in a picture that has one more row and column, from `_padded`."""

    pixels: NDArray[np.int32]  # above and to the left of each place
    fractions: NDArray[np.uint8]  # (2, n, 1): how far down and across from there


class Sphere:
    """The views of one panorama."""

    def __init__(self, shape: Shape, coverage: Coverage, working_pixels: int, rig: Rig) -> None:
        self.coverage, self._pixels = coverage, working_pixels
        needs = {
            **dict.fromkeys(rig.level, True),
            rig.sky: coverage.top > rig.reach[1],
            rig.ground: coverage.bottom < rig.reach[0],
        }
        self._views = [
            _View(coverage.width * (place + 0.5) / count, ring)
            for ring, is_needed in needs.items()
            if is_needed and (count := math.ceil(coverage.width / ring.spacing))
            for place in range(count)
        ]
        degrees = coverage.top - coverage.bottom, coverage.width
        self.view_area = round(math.prod(shape) * rig.view_area / math.prod(degrees))
        # The views are taken from a copy that is about as sharp as they are.
        pixels_a_degree = rig.sharpness * math.sqrt(working_pixels / rig.view_area)
        height, width = (max(round(span * pixels_a_degree), 3) for span in degrees)
        self._source_shape = height, width
        self._map_shape = height * 2 // 5, width * 2 // 5  # scores are coarser than pixels

    def __len__(self) -> int:
        return len(self._views)

    def cut(self, image: Array) -> Iterator[tuple[Array, int]]:
        """The picture that each view shows, and the pixels at which the model is to see it."""
        source = _padded(resized_picture(image, self._source_shape), self.coverage.width == 360)
        for view in self._views:
            size = view.ring.shape_with(self._pixels)
            lookup = _in_panorama(view, size, self.coverage, self._source_shape)
            yield _sampled(source, lookup).reshape(*size, 3), view.ring.pixels(self._pixels)

    def merged(self, maps: Iterable[Array], depth: int) -> Array:
        """One map from each view's (h, w, depth) uint8 map. Each counts most in its middle."""
        xp, resident = backend.xp, backend.device.resident
        sums = xp.zeros((math.prod(self._map_shape), depth), np.int32)
        totals = xp.zeros((len(sums), 1), np.int32)
        for view, own in zip(self._views, maps, strict=True):
            cells, weights, lookup = _in_view(view, own.shape[:2], self.coverage, self._map_shape)
            sums[resident(cells)] += _sampled(_padded(own, False), lookup) * resident(weights)
            totals[resident(cells)] += resident(weights)
        return ((sums + totals // 2) // totals).astype(np.uint8).reshape(*self._map_shape, depth)


@lru_cache(maxsize=_VIEWS_KEPT)
def _in_panorama(view: _View, size: Shape, coverage: Coverage, shape: Shape) -> _Lookup:
    """Where each pixel of a view of that size lies in a panorama of that shape."""
    ring, (down, across) = view.ring, map(_centres, size)
    right, up = np.meshgrid(
        (2 * across - 1) * ring.half_width, ring.top - down * (ring.top - ring.bottom)
    )
    up, ahead = _pitched(up, np.ones_like(up), ring.pitch)
    longitudes = view.yaw + np.degrees(np.arctan2(right, ahead))
    latitudes = np.degrees(np.arctan2(up, np.hypot(right, ahead)))
    rows = (coverage.top - latitudes) / (coverage.top - coverage.bottom) * shape[0] - 0.5
    columns = longitudes / coverage.width * shape[1] - 0.5
    columns = columns % shape[1] if coverage.width == 360 else columns.clip(0, shape[1] - 1)
    return _lookup(rows.clip(0, shape[0] - 1), columns, shape[1])


@lru_cache(maxsize=_VIEWS_KEPT)
def _in_view(
    view: _View, size: Shape, coverage: Coverage, shape: Shape
) -> tuple[NDArray[Any], NDArray[np.int32], _Lookup]:
    """The cells of a panorama that a view sees, their (n, 1) weights, and their places in it."""
    ring, (down, across) = view.ring, map(_centres, shape)
    latitudes = np.radians(coverage.top - down * (coverage.top - coverage.bottom))[:, None]
    longitudes = np.radians(across * coverage.width - view.yaw)
    right = np.cos(latitudes) * np.sin(longitudes)
    up, ahead = _pitched(np.sin(latitudes), np.cos(latitudes) * np.cos(longitudes), -ring.pitch)
    seen = (
        (abs(right) < ahead * ring.half_width)
        & (ahead * ring.bottom < up)
        & (up < ahead * ring.top)
    )
    # From 0 to 1 across and down the view.
    x = (right[seen] / ahead[seen] / ring.half_width + 1) / 2
    y = (ring.top - up[seen] / ahead[seen]) / (ring.top - ring.bottom)
    centrality = 2 * np.minimum(x, 1 - x) * np.minimum(8 * np.minimum(y, 1 - y), 1)
    weights = 1 + np.rint(255 * ring.weight * centrality).astype(np.int32)
    rows, columns = (
        (place * side - 0.5).clip(0, side - 1) for place, side in zip((y, x), size, strict=True)
    )
    return np.flatnonzero(seen), weights[:, None], _lookup(rows, columns, size[1])


def _centres(count: int) -> Floats:
    """Of that many pixels, from 0 to 1."""
    return (np.arange(count) + 0.5) / count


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
