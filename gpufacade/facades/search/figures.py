"""Measure a facade in its own plane, and say what spoils its figures."""

import math
from typing import NamedTuple

from gpufacade.facades.facade import Facade
from gpufacade.facades.search.cuts import (
    CUT_BOTTOM,
    CUT_TOP,
    cuts_of_found,
    cuts_of_given,
    stands_free,
)
from gpufacade.facades.search.directions import directions
from gpufacade.facades.search.elevation import Elevation
from gpufacade.facades.search.labelled import LabelledPhoto
from gpufacade.facades.search.margins import Sight, margin_of
from gpufacade.facades.search.storeys import WindowRows, count_storeys, find_rows

FEW_WINDOWS, MERGED_WINDOWS = "few_windows", "merged_windows"
HIDDEN, OBLIQUE, UNSURE_RATIO = "hidden", "oblique", "unsure_ratio"
UNSURE_OUTLINE, UNSURE_STOREYS = "unsure_outline", "unsure_storeys"
_SPOIL_RATIO = {MERGED_WINDOWS, HIDDEN, OBLIQUE, UNSURE_RATIO}

LEAST_WINDOWS = 2
_TALL = 0.6  # of a facade's height: such a window is most often many that have run together
_MOST_IN_TALL = 0.35  # of the facade's area
_SQUAT = 2.5  # width over height
_LEAST_UNHIDDEN = 0.4
_MOST_ASIDE = math.radians(72)  # from straight ahead: beyond, reveals and balconies hide the glass
_MOST_MARGIN = 0.15
_MOST_MISFIT = 1.2  # storeys, between the count and the height: past that, most counts are wrong
# Within these a wall is in plain sight: its ends show, and so would a window.
_PLAIN_HIDDEN, _PLAIN_ASIDE, PLAIN_SIZE = 0.25, math.radians(55), 0.04
_MOST_WIDTH = 5  # in heights of a storey: a longer wall is often that of several houses


class House(NamedTuple):
    """A facade that is yet to be measured."""

    wall: Elevation
    size: float  # its wall's share of what the model sees at once
    prominence: float  # the main facade has the most
    column: float  # of its middle in the photo
    is_close_call: bool = False  # whether it was nearly parted from its neighbours otherwise


def measured(house: House, photo: LabelledPhoto, is_main: bool, is_given: bool = False) -> Facade:
    wall, rectangle, roles = house.wall, house.wall.rectangle, photo.roles
    rows = find_rows(wall) if len(wall.windows) else None
    sight = Sight.of(rectangle, photo, house.size)
    margin = margin_of(sight, photo)
    is_plain = sight.hidden <= _PLAIN_HIDDEN and sight.aside <= _PLAIN_ASIDE
    may_hide_windows = not rows and not (is_plain and sight.size >= PLAIN_SIZE)
    cuts = cuts_of_given(rectangle, photo) if is_given else cuts_of_found(wall, rows, photo)
    is_cut, is_merged = CUT_TOP in cuts or CUT_BOTTOM in cuts, _has_merged_windows(wall)
    storeys = count_storeys(wall, rows) if rows and not is_merged else None
    misfit = abs(len(wall.parts) / rows.pitch - storeys) if rows and storeys and not is_cut else 0
    faults = {
        FEW_WINDOWS: len(wall.windows) < LEAST_WINDOWS,
        MERGED_WINDOWS: is_merged,
        HIDDEN: roles.wall and sight.wall <= _LEAST_UNHIDDEN,
        OBLIQUE: sight.aside > _MOST_ASIDE,
        UNSURE_RATIO: roles.window and (may_hide_windows or (margin or 0) > _MOST_MARGIN),
        UNSURE_OUTLINE: rows and not is_given and _has_unsure_ends(house, rows, photo, is_plain),
        UNSURE_STOREYS: misfit > _MOST_MISFIT,
    }
    warnings = (*cuts, *(code for code, holds in faults.items() if holds))
    has_ratio = roles.wall and roles.window and _SPOIL_RATIO.isdisjoint(warnings)
    bearing, facing = directions(rectangle, photo.framing)
    return Facade(
        windows=photo.windows.take(wall.window_indices),
        doors=photo.doors.take(wall.door_indices),
        storeys=None if is_cut or UNSURE_STOREYS in warnings else storeys,
        storeys_at_least=storeys if is_cut else None,
        window_to_wall_ratio=sight.ratio if has_ratio else None,
        ratio_margin=margin if has_ratio else None,
        bearing=bearing,
        facing=facing,
        main=is_main,
        warnings=warnings,
        _rectangle=rectangle,
        _reduction=photo.reduction,
    )


def _has_merged_windows(wall: Elevation) -> bool:
    """A bungalow or a shop has windows that tall too, but is squat."""
    shape = wall.parts.shape
    boxes = wall.windows.clip(0, shape * 2)
    heights, widths = ((boxes[:, 2:] - boxes[:, :2]) / shape).T
    return bool(heights * widths @ (heights > _TALL) > _MOST_IN_TALL) and wall.aspect < _SQUAT


def _has_unsure_ends(house: House, rows: WindowRows, photo: LabelledPhoto, is_plain: bool) -> bool:
    wall = house.wall
    is_long = wall.parts.shape[1] > wall.in_columns(_MOST_WIDTH * rows.pitch)
    return house.is_close_call or ((is_long or not is_plain) and not stands_free(wall, rows, photo))
