"""Find a photo's facades, and measure each in its own plane. It all runs on the host."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from gpufacade.facades.facade import Facade
from gpufacade.facades.roles import roof_classes
from gpufacade.facades.search.bounds import trimmed
from gpufacade.facades.search.cuts import CUT_BOTTOM, CUT_TOP, cuts_of_found, cuts_of_given
from gpufacade.facades.search.elevation import Elevation
from gpufacade.facades.search.labelled import GLAZING, OUTSIDE, WALL, LabelledPhoto
from gpufacade.facades.search.neighbours import find_houses
from gpufacade.facades.search.planes import find_planes
from gpufacade.facades.search.storeys import count_storeys, find_rows
from gpufacade.geometry.rectangles import Rectangle

Given: TypeAlias = tuple[Rectangle, Facade | None]
"""A user's rectangle, and the facade that the search finds in just that place, if any."""

FEW_WINDOWS, MERGED_WINDOWS = "few_windows", "merged_windows"
HIDDEN, OBLIQUE = "hidden", "oblique"
_SPOIL_STOREYS = {CUT_TOP, CUT_BOTTOM, MERGED_WINDOWS}
_SPOIL_RATIO = {MERGED_WINDOWS, HIDDEN, OBLIQUE}

_LEAST_WINDOWS = 2
# Shares of what the model sees at once, for a facade with that many openings and for any other.
_LEAST_SHARE, _LEAST_BLANK_SHARE = 0.015, 0.06
_LEAST_BLANK_COLUMNS = 20  # of its plane's grid
_BLANK_WEIGHT = 0.3  # of a wall with few windows, in the choice of the main one
_EDGE_WEIGHT = 0.2  # of wall at the photo's left and right edges, in that choice
_TALL = (
    0.6  # of a facade's height: such a window is most often many that the model has run together
)
_MOST_IN_TALL = 0.35  # of the facade's area
_LEAST_UNHIDDEN = 0.4
_MOST_ASIDE = math.radians(72)  # from straight ahead: beyond, reveals and balconies hide the glass
# A Fibonacci lattice: unlike a grid, it cannot fall into step with rows and columns of windows.
_LATTICE = (np.outer(np.arange(4181), (1, 2584)) % 4181 + 0.5) / 4181


class _Candidate(NamedTuple):
    house: Elevation
    share: float  # of what the model sees at once
    prominence: float  # less for what lies aside
    column: float  # of its middle in the photo


def find_facades(photo: LabelledPhoto) -> tuple[Facade, ...]:
    """From left to right."""
    rectangles = find_planes(photo, _LEAST_SHARE * photo.framing.view_area)
    planes = (Elevation.of(rectangle, photo) for rectangle in rectangles)
    houses = (house for plane in planes for house in find_houses(plane))
    knows_roofs = bool(roof_classes(photo.class_names))
    candidates = [_weighed(trimmed(it, knows_roofs), photo) for it in houses if not _is_scrap(it)]
    candidates = sorted(filter(_is_large, candidates), key=lambda it: it.column)
    main = max(candidates, key=lambda it: it.prominence, default=None)
    return tuple(_measured(it.house, photo, it is main, is_given=False) for it in candidates)


def given_facades(photo: LabelledPhoto, given: Sequence[Given]) -> tuple[Facade, ...]:
    """One that the search has found too keeps its figures and its warnings."""
    candidates = [_weighed(Elevation.of(rectangle, photo), photo) for rectangle, _ in given]
    main = max(candidates, key=lambda it: it.prominence, default=None)
    return tuple(
        replace(found, main=it is main) if found else _measured(it.house, photo, it is main, True)
        for it, (_, found) in zip(candidates, given, strict=True)
    )


def _is_scrap(house: Elevation) -> bool:
    """A quick look, which spares most slivers the trimming."""
    return not len(house.windows) and house.parts.shape[1] < _LEAST_BLANK_COLUMNS


def _weighed(house: Elevation, photo: LabelledPhoto) -> _Candidate:
    box, rectangle = photo.framing.box, house.rectangle
    places, areas = rectangle.patches(12)
    areas *= photo.parts_at(places) >= WALL
    aside = 2 * abs((places[..., 1] - box.left) / box.shape[1] - 0.5)
    prominence = (areas * (1 - (1 - _EDGE_WEIGHT) * aside)).sum()
    if len(house.windows) < _LEAST_WINDOWS:
        prominence *= _BLANK_WEIGHT
    return _Candidate(house, areas.sum() / photo.framing.view_area, prominence, places[6, 6, 1])


def _is_large(candidate: _Candidate) -> bool:
    openings = len(candidate.house.windows) + len(candidate.house.doors)
    return candidate.share >= (_LEAST_SHARE if openings >= _LEAST_WINDOWS else _LEAST_BLANK_SHARE)


def _measured(house: Elevation, photo: LabelledPhoto, is_main: bool, is_given: bool) -> Facade:
    rectangle = house.rectangle
    rows = find_rows(house) if len(house.windows) >= _LEAST_WINDOWS else None
    parts = photo.parts_at(rectangle.places(_LATTICE))
    shown, wall, window = (
        int(np.count_nonzero(it)) for it in (parts != OUTSIDE, parts >= WALL, parts == GLAZING)
    )
    faults = {
        FEW_WINDOWS: rows is None,
        MERGED_WINDOWS: _share_in_tall_windows(house) > _MOST_IN_TALL,
        HIDDEN: bool(photo.roles.wall) and wall <= _LEAST_UNHIDDEN * shown,
        OBLIQUE: rectangle.angle_aside > _MOST_ASIDE,
    }
    cuts = cuts_of_given(rectangle, photo) if is_given else cuts_of_found(house, rows, photo)
    warnings = (*cuts, *(code for code, holds in faults.items() if holds))
    has_ratio = photo.roles.wall and photo.roles.window and _SPOIL_RATIO.isdisjoint(warnings)
    return Facade(
        photo.windows.take(house.window_indices),
        photo.doors.take(house.door_indices),
        count_storeys(house, rows) if rows and _SPOIL_STOREYS.isdisjoint(warnings) else None,
        window / wall if has_ratio else None,
        is_main,
        warnings,
        rectangle.shape(photo.reduction),
        rectangle,
    )


def _share_in_tall_windows(house: Elevation) -> float:
    boxes = house.windows.clip(0, house.parts.shape * 2)
    heights, widths = ((boxes[:, 2:] - boxes[:, :2]) / house.parts.shape).T
    return float(heights * widths @ (heights > _TALL))
