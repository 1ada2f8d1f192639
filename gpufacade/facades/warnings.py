"""Say when a photo's counts and ratio are not to be believed."""

from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.contract import Array
from gpufacade.facades.objects import Objects
from gpufacade.facades.roles import Roles

NO_FACADE, DARK, UNSURE = "no_facade", "dark", "unsure"

_POINTS = 10_000
_LEAST_WALL_SHARE = 0.02
# Mean levels, out of 255: below the first nothing can be seen, and below the second little.
_BLACK, _DIM = 6, 40


class Glimpse(NamedTuple):
    """A photo and its labels at a few thousand points, none of them in a bar."""

    colours: NDArray[np.uint8]  # (n, 3)
    classes: NDArray[np.uint8]  # (m,)


def sampled(picture: Array) -> Array:
    """About _POINTS of its pixels, in rows and columns."""
    step = max(isqrt(picture.shape[0] * picture.shape[1] // _POINTS), 1)
    return picture[::step, ::step]


def warnings_about(
    glimpse: Glimpse, windows: Objects, roles: Roles, roofs: Sequence[int], sure: float
) -> tuple[str, ...]:
    """The code of the likeliest cause, or none.

    A model calls much that it does not know a wall, but it is seldom sure of a window there. So a
    photo is believed only if it has a window whose score is at least `sure`.
    """
    level = glimpse.colours.mean()
    wall_points = np.count_nonzero(np.isin(glimpse.classes, [*roles.wall, *roofs]))
    lacks_wall = bool(roles.wall) and wall_points <= _LEAST_WALL_SHARE * len(glimpse.classes)
    lacks_window = bool(roles.window) and not (windows.scores >= sure).any()
    if level < (_DIM if lacks_wall or lacks_window else _BLACK):
        return (DARK,)
    if lacks_wall:
        return (NO_FACADE,)
    return (UNSURE,) if lacks_window else ()
