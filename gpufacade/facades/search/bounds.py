"""Find where a house's wall ends: at the eaves, on the ground and at its sides.

Where a model has no class for roofs, the eaves are found by the wall's colour and its windows.
"""

import numpy as np
from numpy.typing import NDArray

from gpufacade.facades.search.elevation import Elevation, Tones, rows_between
from gpufacade.facades.search.labelled import GLAZING, OBSTACLE, OTHER, WALL
from gpufacade.facades.search.storeys import WindowRows, find_rows
from gpufacade.geometry.lenses import Floats, SphereLens

_ROOF_AROUND = 0.35  # the share of a row of dormers that is roof or sky
# Without a class for roofs, the signs that put a row of windows there. The top row needs fewer.
_TOP_ROW_SIGNS, _OTHER_ROW_SIGNS = 0.85, 1.25
_FEWER_WINDOWS, _SKY_ABOVE = 0.6, 0.75  # their weights, beside a change of tone
_USUAL_CHANGE = 0.3  # of tone between two storeys, for where it cannot be measured
_PIER = 0.7  # the share of plain wall in a column between two windows
_LINTEL = 0.15  # of a storey, above its windows

_SAMPLES = 32  # of the wall's tones
_SAME_TONE = 0.35  # the distance within which a cell is like a sample
_LEAST_ALIKE = 0.1  # of the samples, for a cell to be like the wall
# The share of a row or a column that must belong to the wall, for that to go on.
_UPWARDS, _DOWNWARDS, _SIDEWAYS = 0.5, 0.3, 0.3
_OBSTACLE_COST = 0.15  # the wall is followed behind a tree only if more of it shows further on
# In storeys. They stop a wall from running on into a street that the model takes for one.
_MOST_BLANK = 3  # below the lowest windows' middle
_HIGHEST_CAMERA = 0.8  # above the ground, for a panorama


def trimmed(house: Elevation, knows_roofs: bool) -> Elevation:
    """The house without its roof, the sky, the street and what stands beside it."""
    if not len(house.windows):
        return _trimmed_by_class(house)
    rows = find_rows(house)
    core = house.columns(*_span_of_windows(house))
    highest = _highest_storey(core, rows, knows_roofs)
    storey = rows_between(rows.tops[highest], rows.bottoms[highest] + rows.pitch / 4)
    samples = core.tones[storey][core.parts[storey] == WALL]
    samples = samples[:: len(samples) // _SAMPLES + 1]

    dormers = int(rows.bottoms[highest - 1]) if highest else 0
    above = _gains(core, slice(dormers, storey.start), _UPWARDS, samples)
    top = storey.start - _reach(above.sum(axis=1)[::-1])
    house = house.part(top, 0, _foot(core, rows, highest), house.parts.shape[1])

    left, right = _span_of_windows(house)
    upper_storeys = rows_between(0, storey.stop + rows.pitch - top)
    beside = _gains(house, upper_storeys, _SIDEWAYS, samples).sum(axis=0)
    return house.columns(left - _reach(beside[:left][::-1]), right + _reach(beside[right:]))


def _foot(house: Elevation, rows: WindowRows, highest: int) -> int:
    """Ground floors have all colours, so the classes alone say where the wall ends."""
    lowest = max(highest, np.flatnonzero(rows.are_full)[-1])
    start = min(int(rows.middles[lowest]) + 1, len(house.parts))
    limit = rows.middles[-1] + _MOST_BLANK * rows.pitch
    if isinstance(house.rectangle.lens, SphereLens):
        limit = min(limit, max(house.horizon + _HIGHEST_CAMERA * rows.pitch, rows.bottoms[lowest]))
    return start + _reach(_gains(house, rows_between(start, limit), _DOWNWARDS).sum(axis=1))


def _trimmed_by_class(house: Elevation) -> Elevation:
    gains = _gains(house, slice(None), _UPWARDS).sum(axis=1)
    fullest = int(gains.argmax())
    top, bottom = fullest - _reach(gains[:fullest][::-1]), fullest + _reach(gains[fullest:])
    return house.part(top, 0, max(bottom, fullest + 1), house.parts.shape[1])


def _span_of_windows(house: Elevation) -> tuple[int, int]:
    width = house.parts.shape[1]
    if not len(house.windows):
        return 0, width
    return max(int(house.windows[:, 1].min()), 0), min(int(house.windows[:, 3].max()) + 1, width)


def _highest_storey(house: Elevation, rows: WindowRows, knows_roofs: bool) -> int:
    """The first row of windows that is not in the roof."""
    last, is_in_roof = len(rows.tops) - 1, _has_roof_around if knows_roofs else _looks_like_dormers
    return next((row for row in range(last) if not is_in_roof(house, rows, row)), last)


def _has_roof_around(house: Elevation, rows: WindowRows, row: int) -> bool:
    """Whether roof or sky lies between its windows, where the next row has wall."""
    upper, lower = (
        house.parts[rows_between(rows.tops[own], rows.bottoms[own])] for own in (row, row + 1)
    )
    return _share_of_other(upper) - _share_of_other(lower) > _ROOF_AROUND


def _looks_like_dormers(house: Elevation, rows: WindowRows, row: int) -> bool:
    """Dormers have another colour between them than the next row, are fewer, and stand in sky."""
    upper, lower = (rows_between(rows.tops[own], rows.bottoms[own]) for own in (row, row + 1))
    lintel = rows_between(rows.tops[row] - _LINTEL * rows.pitch, rows.tops[row] - 1)
    fewer = max(1 - rows.weights[row] / np.median(rows.weights[row + 1 :]), 0)
    sky = _share_of_other(house.parts[lintel]) - _share_of_other(house.parts[lower])
    signs = _tone_change(house, upper, lower) + _FEWER_WINDOWS * fewer + _SKY_ABOVE * sky
    # A ground floor may differ from the storey above it as much as a roof does.
    is_likely = row == 0 and len(rows.tops) > 2
    return bool(signs >= (_TOP_ROW_SIGNS if is_likely else _OTHER_ROW_SIGNS))


def _tone_change(house: Elevation, *bands: slice) -> float:
    """From 0 to 1. Each column is compared with itself, since light changes along a wall."""
    (upper, upper_count), (lower, lower_count) = map(house.wall_tones, bands)
    upper_height, lower_height = (len(house.parts[band]) for band in bands)
    piers = (upper_count > _PIER * upper_height) & (lower_count > _PIER * lower_height)
    if not piers.any():
        return _USUAL_CHANGE
    changes = upper[piers] / upper_count[piers, None] - lower[piers] / lower_count[piers, None]
    return float(np.minimum(np.linalg.norm(changes, axis=1), 1).mean())


def _share_of_other(parts: NDArray[np.uint8]) -> float:
    return int(np.count_nonzero(parts == OTHER)) / max(int(np.count_nonzero(parts >= OTHER)), 1)


def _gains(house: Elevation, band: slice, share: float, samples: Tones | None = None) -> Floats:
    """For each cell, so that sums are positive where more than that share belongs to the wall.

    With samples, plain wall must also have a tone like some of theirs.
    """
    parts = house.parts[band]
    belongs = parts >= WALL
    if samples is not None:
        tones = house.tones[band].reshape(-1, 3)
        # |tone - sample|² < _SAME_TONE², with the square multiplied out
        nearness = samples @ tones.T
        nearness -= np.einsum("st,st->s", samples, samples)[:, None] / 2
        is_near = nearness > (np.einsum("ct,ct->c", tones, tones) - _SAME_TONE**2) / 2
        is_alike = is_near.sum(axis=0, dtype=np.uint8) >= _LEAST_ALIKE * len(samples)
        belongs &= is_alike.reshape(parts.shape) | (parts >= GLAZING)
    return np.asarray((belongs - share) * (parts >= OTHER) - _OBSTACLE_COST * (parts == OBSTACLE))


def _reach(gains: Floats) -> int:
    """How many of them to take, from the first on, for the greatest sum."""
    return int(np.concatenate([[0], np.cumsum(gains)]).argmax())
