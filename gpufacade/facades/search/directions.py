"""Where a wall lies from the camera, and which way it faces, in degrees clockwise from north."""

import math

import numpy as np

from gpufacade.geometry.framing import Framing
from gpufacade.geometry.lenses import USUAL_FOCAL_LENGTH, FlatLens, Floats, cross, unit
from gpufacade.geometry.rectangles import Rectangle
from gpufacade.geometry.tiles import Tiles

# What an unknown lens may be, as multiples of the usual one: from 15 to 54 mm on 35 mm film.
_ZOOMS = np.geomspace(0.35, 1.25, 41) / USUAL_FOCAL_LENGTH
_SKEW = math.radians(1.2)  # by which a wall's edges may seem off the right angle
_MOST_DOUBT = 5  # degrees, in the way that it faces


def directions(rectangle: Rectangle, framing: Framing) -> tuple[float | None, float | None]:
    """The bearing of the wall's middle, and that of the direction out of the wall.

    Without the focal length, each lens is tried that makes the wall's sides about perpendicular.
    If those disagree, the way that it faces is unknown.
    """
    lens, to_rays = rectangle.lens, rectangle.to_rays[None]
    is_guessed = isinstance(lens, FlatLens) and not lens.focal_length
    if framing.heading is None or (is_guessed and isinstance(framing.views, Tiles)):
        return None, None
    if is_guessed:
        to_rays = to_rays.repeat(len(_ZOOMS), axis=0)
        to_rays[:, 2] *= _ZOOMS[:, None]
    down, across, middle = (
        unit(to_rays @ it) for it in np.array([(1, 0, 0), (0, 1, 0), (0.5, 0.5, 1)])
    )
    skews = abs((down * across).sum(axis=1))
    fits = skews <= skews.min() + _SKEW
    bearings, facings = _turns(middle, down)[fits], _turns(across, down)[fits]
    facings = np.unwrap(facings, period=360) + 90
    bearing = _from_north(framing.heading + bearings[len(bearings) // 2])
    if np.ptp(facings) > 2 * _MOST_DOUBT:
        return bearing, None
    return bearing, _from_north(framing.heading + (facings.min() + facings.max()) / 2)


def _turns(rays: Floats, down: Floats) -> Floats:
    """Degrees to the right of straight ahead, as seen from above."""
    right = unit(cross(np.array([0.0, 0, 1]), down))
    sines, cosines = ((rays * axis).sum(axis=1) for axis in (right, cross(down, right)))
    return np.asarray(np.degrees(np.arctan2(sines, cosines)))


def _from_north(degrees: float) -> float:
    return round(float(degrees) % 360, 1) % 360
