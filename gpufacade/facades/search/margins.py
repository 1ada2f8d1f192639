"""How far a facade's ratio may be off: a sum of signs, fitted by scripts/fit_search.py."""

import math
from typing import NamedTuple

import numpy as np

from gpufacade.facades.search.fitted import FITTED, weighted
from gpufacade.facades.search.labelled import GLAZING, OBSTACLE, OUTSIDE, WALL, LabelledPhoto
from gpufacade.geometry.rectangles import Rectangle

# A Fibonacci lattice: unlike a grid, it cannot fall into step with rows and columns of windows.
_LATTICE = (np.outer(np.arange(2584), (1, 1597)) % 2584 + 0.5) / 2584


class Sight(NamedTuple):
    """How well a facade is seen. Shares are of its area in its own plane."""

    ratio: float
    wall: float  # of what lies within the frame, like the next
    hidden: float
    size: float  # its wall's share of what the model sees at once
    aside: float  # radians from straight ahead
    wall_doubt: float  # what its wall's scores lack of 1, on average
    window_doubt: float  # the part of that which lies in windows

    @classmethod
    def of(cls, rectangle: Rectangle, photo: LabelledPhoto, size: float) -> "Sight":
        places = rectangle.places(_LATTICE)
        parts = photo.parts_at(places)
        counts = np.bincount(parts, minlength=GLAZING + 1)
        doubts = np.bincount(parts, 1 - photo.confidence_at(places) / 255, GLAZING + 1)
        shown, wall = len(parts) - int(counts[OUTSIDE]), int(counts[WALL:].sum())
        return cls(
            int(counts[GLAZING]) / max(wall, 1),
            wall / max(shown, 1),
            int(counts[OBSTACLE]) / max(shown, 1),
            size,
            rectangle.angle_aside,
            float(doubts[WALL:].sum()) / max(wall, 1),
            float(doubts[GLAZING]) / max(wall, 1),
        )

    @property
    def signs(self) -> dict[str, float]:
        """Each makes a large error likelier."""
        return {
            "smallness": 0.1 / math.sqrt(max(self.size, 1e-4)),
            "slant": 1 - math.cos(self.aside),
            "hidden": self.hidden,
            "wall_doubt": self.wall_doubt,
            "window_doubt": self.window_doubt,
        }


def fitted_for(photo: LabelledPhoto) -> list[object]:
    """What a model must share with the default one, for its scores to mean the same."""
    return [*photo.class_names, *photo.window_scores]


def margin_of(sight: Sight, photo: LabelledPhoto) -> float | None:
    if fitted_for(photo) != FITTED["margin_is_for"]:
        return None
    return round(float(weighted(sight.signs, FITTED["margin"])), 3)
