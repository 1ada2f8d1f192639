"""Decide how a model looks at a photo: at which part, and whole, in tiles or in views."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.arrays import to_numpy
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Shape, Stack
from gpufacade.geometry.borders import Box, may_have_bars, opaque_box, without_bars
from gpufacade.geometry.spheres import Rig, Sphere
from gpufacade.geometry.tiles import Tiles
from gpufacade.io.photos import Decoded
from gpufacade.io.photosphere import LEAST_PANORAMA_ASPECT, MOST_SPHERE_ASPECT, Coverage

# A photo is tiled past these ratios of its long side to its short one, into tiles of the second.
_WIDE, _WIDE_TILE = 2.2, 1.0
_TALL, _TALL_TILE = 3.0, 1.5
_LEEWAY = 1.25  # for a model whose own training photos were that long
_LEAST_TILE_SIDE = 64  # pixels: a sliver shows no facade, however it is cut
_LEAST_PANORAMA_ROWS = 100
_NEARLY_FLAT = 40  # degrees from the horizon, within which a panorama is as good as a wide photo


@dataclass(frozen=True, eq=False)
class Framing:
    """How one photo is looked at."""

    shape: Shape  # the photo's own
    box: Box  # the picture inside any bars, in the photo's pixels
    image_box: Box  # the same in the decoded image, which may be smaller
    opaque: NDArray[np.bool_] | None = None  # within the box, if some of it is transparent
    views: Tiles | Sphere | None = None  # None: the box is looked at whole
    wraps: bool = False  # whether the box's left and right edges join
    focal_length: float | None = None  # of a flat photo, in its pixels, if it is known
    heading: float | None = None  # of the ray straight ahead, in degrees clockwise from north
    warning: str | None = None  # the code of a kind of picture that cannot be measured

    @classmethod
    def whole(cls, photo: Decoded) -> "Framing":
        return cls(photo.shape, Box(0, 0, *photo.shape), Box(0, 0, *photo.image.shape[:2]))

    @property
    def hides_pixels(self) -> bool:
        return self.box.shape != self.shape or self.opaque is not None

    @property
    def view_area(self) -> int:
        """The photo's pixels that the model sees at once. Objects are large or small beside it."""
        return self.views.view_area if self.views else math.prod(self.box.shape)

    def placed(self, values: Array, filler: Any) -> Array:
        """The box's (h, w, ...) values in the whole photo, with `filler` where that is hidden."""
        if not self.hides_pixels:
            return values
        xp, upload = backend.xp, backend.device.upload
        filler = upload(np.array(filler, values.dtype, ndmin=1))
        if self.opaque is not None:
            opaque = upload(self.opaque).reshape(*self.box.shape, *[1] * (values.ndim - 2))
            values = xp.where(opaque, values, filler)
        whole = xp.empty((*self.shape, *values.shape[2:]), values.dtype)
        whole[...] = filler
        whole[self.box.slices] = values
        return whole


def in_photos(boxes: Stack, framings: Sequence[Framing], filler: int) -> Stack:
    """`Framing.placed` for a batch."""
    if not any(framing.hides_pixels for framing in framings):
        return boxes
    pairs = zip(framings, boxes.pictures(), strict=True)
    return Stack.of([framing.placed(values, filler) for framing, values in pairs])


def find_framings(
    photos: Sequence[Decoded], working_pixels: int, usual_aspect: float, rig: Rig, projection: str
) -> list[Framing]:
    """For a model of that scale, whose training photos had that width over height."""
    # Of an image on a GPU, only the corners are fetched, unless they give cause for more.
    corners = backend.device.download(*(_corners(photo.image) for photo in photos))
    return [
        _framing(photo, may_have_bars(own), working_pixels, usual_aspect, rig, projection)
        for photo, own in zip(photos, corners, strict=True)
    ]


def _corners(image: Array) -> Array:
    return image[:: max(len(image) - 1, 1), :: max(image.shape[1] - 1, 1)].copy()


def _framing(
    photo: Decoded,
    has_bars: bool,
    working_pixels: int,
    usual_aspect: float,
    rig: Rig,
    projection: str,
) -> Framing:
    inner = Box(0, 0, *photo.image.shape[:2]) if photo.opaque is None else opaque_box(photo.opaque)
    if has_bars:
        inner = without_bars(to_numpy(photo.image), inner)
    box = Box(
        *(min(at * photo.reduction, end) for at, end in zip(inner, photo.shape * 2, strict=True))
    )
    opaque = None if photo.opaque is None else photo.opaque[box.slices]
    opaque = None if opaque is None or opaque.all() else opaque

    coverage = None
    learnt_from_panoramas = usual_aspect >= LEAST_PANORAMA_ASPECT  # whole: training cuts no photo
    if projection == "sphere" or (projection == "auto" and not learnt_from_panoramas):
        coverage = _coverage(photo, inner, is_known=projection == "sphere")
    views: Tiles | Sphere | None
    if coverage and max(coverage.top, -coverage.bottom) > _NEARLY_FLAT:
        views = Sphere(box.shape, coverage, working_pixels, rig)
    else:
        views = _tiles(box.shape, working_pixels, usual_aspect)
    wraps, shot = bool(coverage and coverage.width == 360), photo.shot
    focal_length = shot.focal_length and shot.focal_length * math.hypot(*photo.shape)
    return Framing(photo.shape, box, inner, opaque, views, wraps, focal_length, shot.heading)


def _tiles(shape: Shape, working_pixels: int, usual_aspect: float) -> Tiles | None:
    height, width = shape
    usual = usual_aspect if width > height else 1 / usual_aspect
    limit, tile = (_WIDE, _WIDE_TILE) if width > height else (_TALL, _TALL_TILE)
    if usual * _LEEWAY > limit:
        limit, tile = usual * _LEEWAY, usual
    is_long = max(shape) > limit * min(shape) and min(shape) >= _LEAST_TILE_SIDE
    return Tiles(shape, tile, working_pixels) if is_long else None


def _coverage(photo: Decoded, box: Box, is_known: bool) -> Coverage | None:
    """What the box of a panorama shows; None if the photo is none."""
    height, width = photo.image.shape[:2]
    whole = photo.coverage
    if whole is None:
        # Bars may pad a whole sphere, or else stand for its sky and ground.
        is_padded = _is_two_to_one(box.shape)
        if not is_padded and not (_is_two_to_one((height, width)) and box.shape[1] == width):
            reach = min(180 * box.shape[0] / box.shape[1], 90)
            return Coverage(reach, -reach) if is_known else None
        if not is_known and not _is_closed(to_numpy(photo.image)[box.slices]):
            return None
        if is_padded:
            return Coverage()
        whole = Coverage()
    top, bottom = (whole.top - (whole.top - whole.bottom) * row / height for row in box[::2])
    return Coverage(top, bottom, whole.width * box.shape[1] / width)


def _is_two_to_one(shape: Shape) -> bool:
    rows, columns = shape
    is_sphere = LEAST_PANORAMA_ASPECT * rows <= columns <= MOST_SPHERE_ASPECT * rows
    return is_sphere and rows >= _LEAST_PANORAMA_ROWS


def _is_closed(image: NDArray[np.uint8]) -> bool:
    """Whether the left and right edges join, as two neighbouring columns would."""
    inner_left, left, right, inner_right = image[:, [1, 0, -1, -2]].astype(np.int16).swapaxes(0, 1)
    usual = np.maximum(_step(inner_left, left), _step(right, inner_right))
    joining = np.mean(_step(left, right) <= 2 * usual + 8)
    # Two houses may meet just at the edge. But the first and last rows each show a single point.
    poles = image[[0, -1]].astype(np.int16)
    has_poles = np.ptp(poles, axis=1).max() <= 24
    return bool(joining >= (0.35 if has_poles else 0.8))


def _step(first: NDArray[np.int16], second: NDArray[np.int16]) -> NDArray[np.int16]:
    return np.asarray(np.abs(first - second).max(axis=1))
