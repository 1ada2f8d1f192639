"""Find the eaves for a model that has no class for roofs, and so calls them wall."""

import numpy as np

from gpufacade.facades.search.elevation import Elevation, rows_between
from gpufacade.facades.search.labelled import OTHER, ROOF, WALL, Parts
from gpufacade.facades.search.storeys import WindowRows, find_rows
from gpufacade.geometry.lenses import Floats

# The signs that put the top row of windows into the roof. In a house of two rows it needs more,
# since a ground floor may differ from the storey above it as much as a roof does.
_LEAST_SIGNS, _LEAST_SIGNS_OF_TWO = 0.85, 1.25
_FEWER_WINDOWS, _SKY_ABOVE = 0.6, 0.75  # their weights, beside a change of tone
_LINTEL = 0.15  # of a storey, above its windows
_SAME_TONE = 0.8  # the distance within which a cell is like the wall


def with_roof(house: Elevation) -> Parts:
    """Its parts, with ROOF for the dormers and for what has another colour above the top storey."""
    parts = house.parts.copy()
    if not len(house.windows):
        return parts
    rows = find_rows(house)
    highest = int(len(rows.tops) > 1 and _has_dormers(house, rows))
    top = rows.band(highest).start
    is_roof = np.linalg.norm(house.tones[:top] - _tone(house, rows, highest), axis=2) > _SAME_TONE
    if highest:
        is_roof[: rows.band(0).stop] = True
    parts[:top][is_roof & (parts[:top] >= WALL)] = ROOF
    return parts


def _has_dormers(house: Elevation, rows: WindowRows) -> bool:
    """Dormers have another colour between them than the next row, are fewer, and stand in sky."""
    change = min(float(np.linalg.norm(_tone(house, rows, 0) - _tone(house, rows, 1))), 1)
    fewer = max(1 - rows.weights[0] / rows.weights[1:].mean(), 0)
    lintel = rows_between(rows.tops[0] - _LINTEL * rows.pitch, rows.tops[0] - 1)
    sky = _sky(house.parts[lintel]) - _sky(house.parts[rows.band(1)])
    signs = change + _FEWER_WINDOWS * fewer + _SKY_ABOVE * sky
    return bool(signs >= (_LEAST_SIGNS if len(rows.tops) > 2 else _LEAST_SIGNS_OF_TWO))


def _tone(house: Elevation, rows: WindowRows, row: int) -> Floats:
    """Of the plain wall between a row's windows."""
    tones = house.tones[rows.band(row)][house.parts[rows.band(row)] == WALL]
    return np.median(tones, axis=0) if len(tones) else np.zeros(3)


def _sky(parts: Parts) -> float:
    return int(np.count_nonzero(parts == OTHER)) / max(int(np.count_nonzero(parts >= OTHER)), 1)
