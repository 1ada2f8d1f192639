"""Say when a photo's counts and ratio are not to be believed."""

from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.contract import Array
from gpufacade.facades.objects import Objects
from gpufacade.facades.roles import Roles

NO_FACADE, DARK, UNSURE = "no_facade", "dark", "unsure"

_POINTS = 10_000


class Glimpse(NamedTuple):
    """A photo and its labels at a few thousand points, none of them in a bar."""

    colours: NDArray[np.uint8]  # (n, 3)
    classes: NDArray[np.uint8]  # (n,)
    confidence: NDArray[np.uint8]


def sampled(picture: Array) -> Array:
    """About _POINTS of its pixels, in rows and columns."""
    step = max(isqrt(picture.shape[0] * picture.shape[1] // _POINTS), 1)
    return picture[::step, ::step].copy()


def doubts_about(glimpse: Glimpse, windows: Objects, roles: Roles) -> tuple[str, ...]:
    return ()
