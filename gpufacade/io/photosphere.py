"""The shape of an equirectangular panorama, and what its Photo Sphere tags say of it."""

import math
import re
from typing import NamedTuple

from PIL import Image

# Width over height: a whole sphere has 2, give or take a hundredth. All that is shaped like a
# panorama is at least this wide.
LEAST_PANORAMA_ASPECT, MOST_SPHERE_ASPECT = 1.98, 2.02


class Coverage(NamedTuple):
    """The part of the sphere that an equirectangular picture shows, in degrees."""

    top: float = 90  # above the horizon
    bottom: float = -90
    width: float = 360


def tagged_coverage(picture: Image.Image, shape: tuple[int, int]) -> Coverage | None:
    """By the Photo Sphere XMP tags. None for a flat photo, and if a crop has outdated them."""
    xmp = picture.info.get("xmp") or b""
    if not isinstance(xmp, bytes) or _xmp_value(xmp, "ProjectionType") != b"equirectangular":
        return None
    names = "CroppedAreaImageHeight", "CroppedAreaImageWidth", "FullPanoHeight", "FullPanoWidth"
    try:
        height, width, full_height, full_width, rows_above = (
            float(_xmp_value(xmp, f"{name}Pixels")) for name in (*names, "CroppedAreaTop")
        )
    except ValueError:  # many programs write only the projection, for a whole sphere
        height, width, full_height, full_width, rows_above = 1, 2, 1, 2, 0
    fits = 0 < width <= full_width < math.inf and 0 <= rows_above < full_height < math.inf
    if not fits or not math.isclose(height / width, shape[0] / shape[1], rel_tol=0.02):
        return None
    top = 90 - 180 * rows_above / full_height
    return Coverage(top, max(top - 180 * height / full_height, -90), 360 * width / full_width)


def _xmp_value(xmp: bytes, name: str) -> bytes:
    """XMP writes a value as an attribute or as an element. Empty if there is none."""
    found = re.search(rb""":%b\s*(?:=\s*["']|>)([^"'<]*)""" % name.encode(), xmp)
    return found[1].strip().lower() if found else b""
