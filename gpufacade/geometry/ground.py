"""Keep walls off a panorama's ground.

Models take paving, logos and reflections in the car's roof for wall. But a wall stands: well below
the horizon, it counts only where it comes down unbroken from above, and ends in a foot.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.io.photosphere import Coverage

# Degrees below the horizon. For a camera 2 m up, they are those of feet 9, 4 and 1.4 m away.
_FIRST = 12  # above it the model is believed, since streets slope and cameras lean
_IF_FOOTLESS = 25  # where a wall ends that has run on past the deepest foot
_DEEPEST = 55
_MOST_GAP = 2  # degrees of other classes, in all, that do not break a wall


class Ground(NamedTuple):
    """What a model's classes have to do with the ground."""

    stands: NDArray[np.uint8]  # (K,): 1 for the parts of a building
    taker: int  # the class that gets their scores below the feet

    def clear(self, scores: Array, level: Coverage) -> None:
        """Change the (h, w, K) uint8 map of a level panorama in place."""
        rows_a_degree = len(scores) / (level.top - level.bottom)
        first, if_footless, deepest = (
            min(max(round((level.top + degrees) * rows_a_degree), 0), len(scores))
            for degrees in (_FIRST, _IF_FOOTLESS, _DEEPEST)
        )
        gap = round(_MOST_GAP * rows_a_degree)
        feet = backend.spheres.feet(scores, self.stands, first, deepest, gap, if_footless)
        backend.spheres.clear_below(scores, feet, self.stands, self.taker)
