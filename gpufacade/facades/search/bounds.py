"""Find where a house's wall ends: at the eaves, on the ground and at its sides."""

import numpy as np

from gpufacade.facades.search.eaves import with_roof
from gpufacade.facades.search.elevation import Elevation
from gpufacade.facades.search.labelled import DOORWAY, OBSTACLE, OTHER, ROOF, WALL, Parts
from gpufacade.geometry.lenses import Floats

# The share of a row or a column that must be wall, for the wall to go on.
_UPWARDS, _DOWNWARDS, _SIDEWAYS = 0.6, 0.3, 0.75
_OBSTACLE_COST = 0.05  # the wall is followed behind a tree only if more of it shows further on


def trimmed(house: Elevation, knows_roofs: bool) -> Elevation:
    """The house without its roof, the sky, the street and what stands beside it."""
    parts = house.parts if knows_roofs else with_roof(house)
    top, bottom = _span(_gains(parts, _UPWARDS).sum(axis=1), _gains(parts, _DOWNWARDS).sum(axis=1))
    sideways = _gains(parts[top:bottom], _SIDEWAYS).sum(axis=0)
    left, right = _span(sideways, sideways)
    return house.part(top, left, bottom, right)


def _gains(parts: Parts, share: float) -> Floats:
    """For each cell, so that sums are positive where more than that share is wall."""
    gains = np.zeros(DOORWAY + 1)
    gains[OBSTACLE], gains[OTHER], gains[ROOF] = -_OBSTACLE_COST, -share, -share
    gains[WALL:] = 1 - share
    return gains.take(parts)


def _span(backwards: Floats, forwards: Floats) -> tuple[int, int]:
    """From the fullest line, as far each way as gives the greatest sum of those gains."""
    fullest = int(backwards.argmax())
    before, after = backwards[fullest::-1].cumsum(), forwards[fullest:].cumsum()
    return fullest - int(before.argmax()), fullest + 1 + int(after.argmax())
