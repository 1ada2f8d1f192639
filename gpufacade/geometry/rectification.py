"""Undo the perspective of a facade, given its four corners."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.arrays import (
    check_size,
    in_kind,
    on_callers_device,
    on_device,
    view,
)
from gpufacade.backend.contract import Array
from gpufacade.errors import InputError
from gpufacade.geometry.lenses import USUAL_FOCAL_LENGTH
from gpufacade.io.photos import as_image

Floats = NDArray[np.float64]

_MARGIN = 0.1  # how far a corner may lie outside the photo, as a share of its side
_MAX_DEPTH_RATIO = 20  # of the farthest corner's distance from the camera to the nearest's
_MIN_UPRIGHT_LEAD = 0.25  # leaves out facades that are turned by 40° to 50°


class Warp(NamedTuple):
    """The arguments of `backend.warps.warp` that rectify a facade."""

    matrix: NDArray[np.float32]
    shape: tuple[int, int]


@on_callers_device
def rectify(image: Any, corners: Any) -> Array:
    """Map the facade between four corners to an upright rectangle.

    Parameters
    ----------
    image : photo
        An (H, W, 3) array, a path, bytes, a file object or a PIL image.
    corners : (4, 2) array
        (row, column) points in any order; (0, 0) is the photo's top-left corner and (H, W) its
        bottom-right one. They may lie outside it by a tenth of its side, where its edge repeats.

    Returns
    -------
    (h, w, 3) uint8 array
        With about as many pixels as the facade has in the photo, and the proportions that the
        perspective implies for a photo that was not cropped.

    Examples
    --------
    >>> import numpy as np, gpufacade as gf
    >>> photo = np.zeros((300, 400, 3), np.uint8)
    >>> gf.rectify(photo, [(50, 100), (50, 300), (150, 300), (150, 100)]).shape
    (100, 200, 3)
    """
    photo = as_image(image)
    warp = rectifying_warp(photo.shape, corners)
    return in_kind(backend.warps.warp(backend.device.upload(photo), *warp), image)


def rectifying_warp(shape: tuple[int, ...], corners: Any) -> Warp:
    """What `rectify` does to a photo of that shape. Only corners that are on a GPU touch one."""
    size = np.array(shape[:2], dtype=np.float64)
    outline = upright_outline(checked_corners(corners, shape))
    from_square = from_unit_square(outline)
    area = _cross(outline[2] - outline[0], outline[1] - outline[3]) / 2
    aspect = aspect_ratio(from_square, size)
    height, width = round(np.sqrt(area / aspect)), round(np.sqrt(area * aspect))
    if min(height, width) < 2:
        raise InputError(f"the corners enclose only {width}×{height} pixels")
    check_size((height, width), "the rectified facade")

    # `warp` counts from pixel centres, and puts the column first.
    to_square = np.array([[0, 1 / height, 0.5 / height], [1 / width, 0, 0.5 / width], [0, 0, 1]])
    to_centres = np.array([[0, 1, -0.5], [1, 0, -0.5], [0, 0, 1]])
    return Warp((to_centres @ from_square @ to_square).astype(np.float32), (height, width))


def four_points(corners: Any) -> Floats:
    """A user's corners, on the host."""
    given = view(corners, "corners")
    if tuple(given.shape) != (4, 2):
        raise InputError(
            f"corners must be four (row, column) points, of shape (4, 2), not {tuple(given.shape)}"
        )
    points = np.array(backend.device.download(given)[0] if on_device(given) else given, np.float64)
    if not np.isfinite(points).all():
        raise InputError("corners must be finite, but they hold NaN or infinity")
    return points


def checked_corners(corners: Any, shape: tuple[int, ...], allowed: Sequence[Any] = ()) -> Floats:
    """They must lie near the box around the photo and any points outside it that are `allowed`."""
    points, size = four_points(corners), np.array(shape[:2], dtype=np.float64)
    reach = np.array([(0, 0), size, *allowed])
    start, end = reach.min(axis=0) - _MARGIN * size, reach.max(axis=0) + _MARGIN * size
    for row, column in points:
        if (start > (row, column)).any() or (end < (row, column)).any():
            raise InputError(
                f"the corner at row {row:g}, column {column:g} is far outside the photo, which has "
                f"{size[0]:g} rows and {size[1]:g} columns: are rows and columns swapped?"
            )
    if np.ptp(points, axis=0).max() <= 1:
        raise InputError("the corners are within a pixel of each other: give pixels, not fractions")
    return points


def upright_outline(points: Floats) -> Floats:
    """A rectangle's four corners in a flat photo, clockwise from its top-left one."""
    return _upright(_clockwise(points))


def _cross(first: Floats, second: Floats) -> Any:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _clockwise(points: Floats) -> Floats:
    """The points in clockwise order as seen in the photo, so that nothing gets mirrored."""
    outline = points[np.argsort(np.arctan2(*(points - points.mean(axis=0)).T))]
    sides = np.roll(outline, -1, axis=0) - outline
    # Each turn is proportional to the opposite corner's distance from the camera.
    turns = _cross(sides, np.roll(sides, 1, axis=0))
    if turns.min() * _MAX_DEPTH_RATIO <= turns.max():
        raise InputError(
            "the corners cannot be those of a rectangle: two coincide, three lie (nearly) on a "
            "line, or one lies between the others"
        )
    return outline


def _upright(outline: Floats) -> Floats:
    """The clockwise outline, starting at the facade's top-left corner."""
    sides = np.roll(outline, -1, axis=0) - outline
    sides /= np.hypot(*sides.T)[:, None]
    right_down_left_up = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
    fits = [(np.roll(sides, -start, axis=0) * right_down_left_up).sum() / 2 for start in range(4)]
    second, best = np.argsort(fits)[-2:]
    if fits[best] - fits[second] < _MIN_UPRIGHT_LEAD:
        raise InputError(
            "the corners stand at about 45°, so it is unclear which side of the facade is its top: "
            "turn the photo upright first"
        )
    return np.roll(outline, -best, axis=0)


def from_unit_square(outline: Floats) -> Floats:
    """The homography from (down, across, 1), each in 0..1 over the facade, to (row, column, 1)."""
    top_left, top_right, bottom_right, bottom_left = np.column_stack([outline, np.ones(4)])
    depths = np.linalg.solve(np.column_stack([bottom_left, top_right, -bottom_right]), top_left)
    down, across = depths[0] * bottom_left - top_left, depths[1] * top_right - top_left
    return np.column_stack([down, across, top_left])


def aspect_ratio(from_square: Floats, size: Floats) -> float:
    """The facade's true width over its height, for a camera that looks at the photo's centre.

    That takes the focal length, which is the one that makes the facade's sides perpendicular.
    Where two sides are nearly parallel in the photo they tell little, and a usual lens wins.
    """
    diagonal = np.hypot(*size)
    (down, across), (down_depth, across_depth) = from_square[:2, :2].T, from_square[2, :2]
    down, across = down - down_depth * size / 2, across - across_depth * size / 2
    octaves = np.linspace(-2, 2, 401)
    focal_lengths = USUAL_FOCAL_LENGTH * diagonal * 2**octaves
    heights = np.hypot(np.hypot(*down), down_depth * focal_lengths)
    widths = np.hypot(np.hypot(*across), across_depth * focal_lengths)
    skew = down @ across + down_depth * across_depth * focal_lengths**2
    # The skew to expect from corners that are half a degree off, and from a centre that is 2 % off.
    usual_skew = np.hypot(
        np.radians(0.5) * np.median(heights * widths),
        0.02 * diagonal * np.hypot(*(down_depth * across + across_depth * down)),
    )
    best = np.argmin((skew / usual_skew) ** 2 + octaves**2)
    return float(widths[best] / heights[best])
