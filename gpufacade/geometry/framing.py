"""Decide how a model looks at a photo: at which part, and whole, in tiles or in views."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.arrays import to_numpy
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Shape, Stack
from gpufacade.geometry.borders import Box, may_have_bars, opaque_box, without_bars
from gpufacade.geometry.panoramas import find_coverage
from gpufacade.geometry.spheres import Rig, Sphere
from gpufacade.geometry.tiles import Tiles
from gpufacade.geometry.unstitched import middle_lines, unstitched_kind
from gpufacade.io.photos import Decoded
from gpufacade.io.photosphere import LEAST_PANORAMA_ASPECT, Coverage

# A photo is tiled past these ratios of its long side to its short one, into tiles of the second.
_WIDE, _WIDE_TILE = 2.2, 1.0
_TALL, _TALL_TILE = 3.0, 1.5
_LEEWAY = 1.25  # for a model whose own training photos were that long
_LEAST_TILE_SIDE = 64  # pixels: a sliver shows no facade, however it is cut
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
    coverage: Coverage | None = None  # of the box, if it is a panorama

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
    # Of an image on a GPU, only a few pixels are fetched, unless they give cause for more.
    few = backend.device.download(
        *(look(photo.image) for photo in photos for look in (_corners, middle_lines))
    )
    return [
        _framing(photo, corners, middle, working_pixels, usual_aspect, rig, projection)
        for photo, corners, middle in zip(photos, few[::2], few[1::2], strict=True)
    ]


def _corners(image: Array) -> Array:
    return image[:: max(len(image) - 1, 1), :: max(image.shape[1] - 1, 1)].copy()


def _framing(
    photo: Decoded,
    corners: NDArray[np.uint8],
    middle: NDArray[np.uint8],
    working_pixels: int,
    usual_aspect: float,
    rig: Rig,
    projection: str,
) -> Framing:
    if projection != "flat" and (kind := unstitched_kind(photo.image, corners, middle)):
        return replace(Framing.whole(photo), warning=kind)
    inner = Box(0, 0, *photo.image.shape[:2]) if photo.opaque is None else opaque_box(photo.opaque)
    if may_have_bars(corners):
        inner = without_bars(to_numpy(photo.image), inner)
    box = Box(
        *(min(at * photo.reduction, end) for at, end in zip(inner, photo.shape * 2, strict=True))
    )
    opaque = None if photo.opaque is None else photo.opaque[box.slices]
    opaque = None if opaque is None or opaque.all() else opaque

    coverage, shot = None, photo.shot
    learnt_from_panoramas = usual_aspect >= LEAST_PANORAMA_ASPECT  # whole: training cuts no photo
    if projection == "sphere" or (projection == "auto" and not learnt_from_panoramas):
        coverage = find_coverage(photo, inner, corners, is_known=projection == "sphere")
        if photo.coverage and not coverage:  # outdated tags
            shot = shot._replace(heading=None)
    framing = Framing(photo.shape, box, inner, opaque)
    tiles = _tiles(box.shape, working_pixels, usual_aspect)
    if coverage is None:
        focal_length = shot.focal_length and shot.focal_length * math.hypot(*photo.shape)
        return replace(framing, views=tiles, focal_length=focal_length, heading=shot.heading)

    is_nearly_flat = max(coverage.top, -coverage.bottom) + coverage.tilt <= _NEARLY_FLAT
    # Bars on one side move the middle.
    moved = coverage.middle - (photo.coverage or coverage).middle
    return replace(
        framing,
        views=tiles if is_nearly_flat else Sphere(box.shape, coverage, working_pixels, rig),
        wraps=coverage.width == 360,
        heading=None if shot.heading is None else (shot.heading + moved) % 360,
        coverage=coverage,
    )


def _tiles(shape: Shape, working_pixels: int, usual_aspect: float) -> Tiles | None:
    height, width = shape
    usual = usual_aspect if width > height else 1 / usual_aspect
    limit, tile = (_WIDE, _WIDE_TILE) if width > height else (_TALL, _TALL_TILE)
    if usual * _LEEWAY > limit:
        limit, tile = usual * _LEEWAY, usual
    is_long = max(shape) > limit * min(shape) and min(shape) >= _LEAST_TILE_SIDE
    return Tiles(shape, tile, working_pixels) if is_long else None
