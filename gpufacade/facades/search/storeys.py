"""Count storeys by the rows of windows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.facades.search.elevation import Elevation, rows_between
from gpufacade.facades.search.labelled import WALL
from gpufacade.geometry.lenses import Floats

_MOST_WINDOWS = 400  # that are compared in pairs: the largest
_SIZE_POWER = 0.3  # of a window's area, for its say: scraps get little, and shop fronts not all
# A pitch is the height of a storey. These are in heights of the usual window.
_LEAST_PITCH, _USUAL_PITCH = 1.0, 2.0
# These are in pitches, between the middles of windows or from there to the ground.
_SAME_ROW = 0.3
_NEXT_ROW = 0.66  # the windows of stairs lie halfway, and make no row
_SKIPPED_ROW = 1.7
_ROOM_BELOW = 1.3  # for a ground floor without windows, as of shops or garages
_CELLAR = 0.35
_CELLAR_HEIGHT = 0.6  # of the other rows' windows
_LEAST_WEIGHT = 0.14  # of the fullest row's


class WindowRows(NamedTuple):
    """Rows of windows, from the top down, in the cells of an elevation."""

    tops: Floats
    bottoms: Floats
    weights: Floats  # about the summed widths of their windows
    pitch: float

    @property
    def middles(self) -> Floats:
        return (self.tops + self.bottoms) / 2

    @property
    def are_full(self) -> NDArray[np.bool_]:
        return np.asarray(self.weights >= self.weights.max() / 2)

    def band(self, row: int) -> slice:
        return rows_between(self.tops[row], self.bottoms[row])


def find_rows(house: Elevation) -> WindowRows:
    """Of a house that has a window."""
    boxes = house.windows
    sizes = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) ** _SIZE_POWER
    largest = np.argsort(-sizes, kind="stable")[:_MOST_WINDOWS]
    boxes, sizes = boxes[largest], sizes[largest]
    usual_height = _weighted_median(boxes[:, 2] - boxes[:, 0], sizes)
    pitch = _pitch(boxes, sizes, usual_height)
    if pitch is None:  # seen from the street, a storey is at least as high as the camera
        foot = np.flatnonzero((house.parts >= WALL).mean(axis=1) > 0.3).max(initial=0)
        pitch = max(_USUAL_PITCH * usual_height, foot - house.horizon)

    tops, lefts, bottoms, rights = boxes.T
    middles, heights = (tops + bottoms) / 2, bottoms - tops
    # Scraps count less, and so do windows that run through several storeys.
    weights = (rights - lefts) * np.minimum(heights / usual_height, 1)
    weights *= np.minimum(pitch / heights, 1) ** 2
    members = np.maximum(1 - ((middles - middles[:, None]) / (_SAME_ROW * pitch)) ** 2, 0) * weights
    support = members.sum(axis=1)
    rows, least = [], _LEAST_WEIGHT * support.max()
    while support[best := support.argmax()] > least:
        top, bottom = members[best] @ boxes[:, ::2] / support[best]
        rows.append((top, bottom, support[best]))
        support[abs(middles - (top + bottom) / 2) < _NEXT_ROW * pitch] = 0
    tops, bottoms, weights = np.array(sorted(rows)).T
    return WindowRows(tops, bottoms, weights, pitch)


def _pitch(boxes: Floats, sizes: Floats, usual_height: float) -> float | None:
    """The usual distance from a window to the next one straight below, if any has one."""
    tops, lefts, bottoms, rights = boxes.T
    middles = (tops + bottoms) / 2
    drops = middles - middles[:, None]
    is_below = (lefts < rights[:, None]) & (rights > lefts[:, None])
    is_below &= drops > _LEAST_PITCH * usual_height
    upper = np.flatnonzero(is_below.any(axis=1))
    if not len(upper):
        return None
    lower = np.where(is_below, drops, np.inf).argmin(axis=1)[upper]
    return _weighted_median(drops[upper, lower], np.minimum(sizes[upper], sizes[lower]))


def _weighted_median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values, kind="stable")
    sums = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(sums, sums[-1] / 2)]])


def count_storeys(house: Elevation, rows: WindowRows) -> int:
    """One for each row but a cellar's, and one for each storey's room between or below them."""
    levels, heights = (len(house.parts) - rows.middles) / rows.pitch, rows.bottoms - rows.tops
    is_small = len(levels) > 1 and heights[-1] < _CELLAR_HEIGHT * heights[:-1].mean()
    if is_small and levels[-1] < _CELLAR:
        levels = levels[:-1]
    skipped = _storeys_in(-np.diff(levels), _SKIPPED_ROW).sum()
    return int(len(levels) + skipped + _storeys_in(levels[-1], _ROOM_BELOW))


def _storeys_in(room: Floats, for_one: float) -> Floats:
    return np.asarray(np.maximum(np.floor(room - for_one) + 1, 0))
