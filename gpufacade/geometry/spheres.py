"""See an equirectangular panorama through ordinary cameras, and merge what is found there."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.rays import Panorama, Rays
from gpufacade.backend.stacks import Shape, Stack
from gpufacade.geometry.ground import Ground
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

    def rays(self, working_pixels: int, side_step: int) -> Rays:
        """Of a view's pixels, before it is turned."""
        sides = round(100 * (self.top - self.bottom)), round(200 * self.half_width)
        pixels = max(round(self.share * working_pixels), 1)
        down, across = map(_centres, shape_with(pixels, sides, side_step))
        rows = down * (self.top - self.bottom) - self.top
        return Rays(_pairs(rows, 1), _pairs((2 * across - 1) * self.half_width, 1))

    @property
    def camera(self) -> Floats:
        """From those rays to places in the view, from 0 to 1 down and across."""
        height, width = self.top - self.bottom, 2 * self.half_width
        return np.array([[1 / height, 0, self.top / height], [0, 1 / width, 0.5], [0, 0, 1]])


class Rig(NamedTuple):
    """The rings of views through which a model sees a sphere."""

    level: tuple[_Ring, ...]
    sky: _Ring
    ground: tuple[_Ring, ...]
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
    ground=(
        # Level too: in a view that looks down, the road is where training photos have their walls.
        _Ring(0, 90, 1.25, 3, -1.5, 2, share=0.7),
        _Ring(-90, 360, 1.05, 1.05, -1.05, 1, share=0.1),
    ),
    reach=(-26, 50),
    view_area=58 * 80,
    sharpness=1.4,
)
# For a model that magnifies the buildings by itself.
FEW_VIEWS = Rig(
    level=(_Ring(0, 72, 0.8, 1.45, -0.55, 16, share=0.8),),
    sky=_Ring(90, 360, 0.95, 0.95, -0.95, 1, share=0.2),
    ground=(
        _Ring(0, 120, 1.75, 1, -1.2, 2, share=0.1),  # for the feet of near walls
        _Ring(-45, 120, 1.75, 1.25, -1.1, 1, share=0.1),  # the horizon in sight tells it from sky
    ),
    reach=(-23, 49),
    view_area=77 * 84,
    sharpness=0.85,
)
_CELLS_A_PIXEL = 0.4  # along a side: scores are coarser than pixels


class Sphere:
    """The views of one panorama. They are level, however its camera was held."""

    def __init__(self, shape: Shape, coverage: Coverage, working_pixels: int, rig: Rig) -> None:
        self.coverage, self._pixels = coverage, working_pixels
        tilt = coverage.tilt
        self._level = level = Coverage(
            min(coverage.top + tilt, 90),
            max(coverage.bottom - tilt, -90),
            min(coverage.width + 2 * tilt, 360),
        )
        needs = {
            **dict.fromkeys(rig.level, True),
            rig.sky: level.top > rig.reach[1],
            **dict.fromkeys(rig.ground, level.bottom < rig.reach[0]),
        }
        counts = {ring: math.ceil(level.width / ring.spacing) for ring in needs if needs[ring]}
        self._rings = [ring for ring, count in counts.items() for _ in range(count)]
        self._turns = np.array(
            [
                _turn(yaw, ring.pitch)
                for ring, count in counts.items()
                for yaw in (_centres(count) - 0.5) * level.width
            ]
        )
        degrees = (coverage.top - coverage.bottom) * coverage.width
        self.view_area = round(math.prod(shape) * rig.view_area / degrees)
        self._pixels_a_degree = rig.sharpness * math.sqrt(working_pixels / rig.view_area)

    def __len__(self) -> int:
        return len(self._rings)

    def cut(self, image: Array, side_step: int) -> list[Array]:
        """The picture that each view shows, with sides that are multiples of that step."""
        # The views are taken from a copy that is about as sharp as they are.
        source = resized_picture(image, self._shape_of(self.coverage))
        rays = {ring: ring.rays(self._pixels, side_step) for ring in set(self._rings)}
        return backend.spheres.views(
            _panorama(source, self.coverage),
            [rays[ring] for ring in self._rings],
            (levelling(self.coverage).T @ self._turns).astype(np.float32),
        ).pictures()

    def merged(self, maps: Iterable[Array], ground: Ground | None = None) -> Array:
        """One map from each view's (h, w, K) uint8 scores. Each counts most in its middle."""
        cameras = [ring.camera for ring in self._rings] @ self._turns.mT
        weights = np.array([255 * ring.weight for ring in self._rings], np.float32)
        scores = backend.spheres.merged(
            Stack.of(list(maps)), cameras.astype(np.float32), weights, self._cells(self._level)
        )
        if ground:
            ground.clear(scores, self._level)
        if not self.coverage.tilt:
            return scores
        turns = levelling(self.coverage)[None].astype(np.float32)
        own = [self._cells(self.coverage)]
        return backend.spheres.views(_panorama(scores, self._level), own, turns).pictures()[0]

    def _shape_of(self, coverage: Coverage, scale: float = 1) -> Shape:
        spans = coverage.top - coverage.bottom, coverage.width
        height, width = (max(round(span * self._pixels_a_degree * scale), 1) for span in spans)
        return height, width

    def _cells(self, coverage: Coverage) -> Rays:
        """Those of a map of that much of the sphere."""
        down, across = map(_centres, self._shape_of(coverage, _CELLS_A_PIXEL))
        latitudes = np.radians(coverage.top - down * (coverage.top - coverage.bottom))
        longitudes = np.radians((across - 0.5) * coverage.width)
        rows = _pairs(-np.sin(latitudes), np.cos(latitudes))
        return Rays(rows, _pairs(np.sin(longitudes), np.cos(longitudes)))


@lru_cache(maxsize=64)
def levelling(coverage: Coverage) -> Floats:
    """The matrix that turns a panorama's own rays, whose ahead is its middle column, into level
    ones. A ray is (down, right, ahead)."""
    held = _turn(-coverage.middle, coverage.pitch, coverage.roll)
    return held @ _turn(coverage.middle)


def _turn(yaw: float, pitch: float = 0, roll: float = 0) -> Floats:
    """Lowers the right side, then looks up, and then to the right, by those degrees."""
    (c1, c2, c3), (s1, s2, s3) = (f(np.radians([yaw, pitch, roll])) for f in (np.cos, np.sin))
    to_the_right = np.array([[1, 0, 0], [0, c1, s1], [0, -s1, c1]])
    up = np.array([[c2, 0, -s2], [0, 1, 0], [s2, 0, c2]])
    return np.asarray(to_the_right @ up @ np.array([[c3, s3, 0], [-s3, c3, 0], [0, 0, 1]]))


def _panorama(picture: Array, coverage: Coverage) -> Panorama:
    top, bottom, span = map(math.radians, coverage[:3])
    height, width = picture.shape[:2]
    rows = height / (top - bottom)
    scales = np.array([top * rows - 0.5, rows, width / 2 - 0.5, width / span], np.float32)
    return Panorama(picture, scales, coverage.width == 360)


def _centres(count: int) -> Floats:
    """Of that many pixels, from 0 to 1."""
    return (np.arange(count) + 0.5) / count


def _pairs(firsts: Floats, seconds: Floats | float) -> NDArray[np.float32]:
    return np.column_stack(np.broadcast_arrays(firsts, seconds)).astype(np.float32)
