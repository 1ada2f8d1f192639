"""The shape of an equirectangular panorama, and what its Photo Sphere tags say of it."""

import math
from typing import NamedTuple

from gpufacade.io.xmp import Xmp, number_in

# Width over height: a whole sphere has 2, give or take a hundredth. All that is shaped like a
# panorama is at least this wide.
LEAST_PANORAMA_ASPECT, MOST_SPHERE_ASPECT = 1.98, 2.02


class Coverage(NamedTuple):
    """The part of the camera's sphere that an equirectangular picture shows, in degrees."""

    top: float = 90  # above the sphere's equator
    bottom: float = -90
    width: float = 360
    middle: float = 0  # how far the picture's middle column is to the right of the sphere's
    # How the sphere was held: rolled first, and then pitched.
    pitch: float = 0  # its middle looks up
    roll: float = 0  # its right side is lower

    @property
    def tilt(self) -> float:
        """About as far as levelling moves any point."""
        return math.hypot(self.pitch, self.roll)


def is_two_to_one(shape: tuple[int, int]) -> bool:
    return LEAST_PANORAMA_ASPECT * shape[0] <= shape[1] <= MOST_SPHERE_ASPECT * shape[0]


def is_tagged(xmp: Xmp) -> bool:
    """Whether the picture is a panorama, or was made from one."""
    return xmp.get("projectiontype") == "equirectangular"


def tagged_coverage(xmp: Xmp, shape: tuple[int, int]) -> Coverage | None:
    """None for a flat photo, and if a crop has outdated the tags."""
    if not is_tagged(xmp):
        return None
    names = "CroppedAreaImageHeight", "CroppedAreaImageWidth", "FullPanoHeight", "FullPanoWidth"
    sizes = [number_in(xmp, f"{name}Pixels") for name in (*names, "CroppedAreaTop")]
    if math.isnan(sum(sizes)):  # many programs write only the projection, for a whole sphere
        sizes = [1, 2, 1, 2, 0]
    height, width, full_height, full_width, rows_above = sizes
    fits = 0 < width <= full_width and 0 <= rows_above < full_height
    if not fits or not math.isclose(height / width, shape[0] / shape[1], rel_tol=0.02):
        return None
    top = 90 - 180 * rows_above / full_height
    left = number_in(xmp, "CroppedAreaLeftPixels", (full_width - width) / 2) % full_width
    return Coverage(
        top,
        max(top - 180 * height / full_height, -90),
        360 * width / full_width,
        360 * (left + width / 2) / full_width - 180,
        number_in(xmp, "PosePitchDegrees", 0),
        number_in(xmp, "PoseRollDegrees", 0),
    )


def tagged_heading(xmp: Xmp, shape: tuple[int, int]) -> float:
    """Of the picture's middle column; else NaN. The tag has that of the whole sphere's."""
    heading = number_in(xmp, "PoseHeadingDegrees") or math.nan  # cameras without a compass write 0
    if coverage := tagged_coverage(xmp, shape):
        return heading + coverage.middle
    has_all_columns = number_in(xmp, "FullPanoWidthPixels") == shape[1]
    return heading if has_all_columns else math.nan
