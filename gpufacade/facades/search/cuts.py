"""Look around a facade: where the frame cuts it off, and whether it stands free."""

import numpy as np

from gpufacade.facades.search.elevation import Elevation
from gpufacade.facades.search.labelled import OBSTACLE, OTHER, OUTSIDE, ROOF, WALL, LabelledPhoto
from gpufacade.facades.search.storeys import WindowRows
from gpufacade.geometry.lenses import Floats
from gpufacade.geometry.rectangles import Rectangle, lattice

CUT_TOP, CUT_BOTTOM, CUT_SIDE = "cut_top", "cut_bottom", "cut_side"

_ALONG = (np.arange(24) + 0.5) / 24
_BEYOND = 0.02  # of a facade's side: how far outside it the photo must go on
_LEAST_SEEN = 0.2  # of the eaves or of the foot
_LEAST_OF_A_SIDE = 0.5
_LEAST_ROOM = 0.6  # of the facade's width, likewise
# In storeys.
_HEADROOM = 1.0  # above the highest windows' middle, within which the next ones would show
_BESIDE = 0.3  # from a side, where a wall that stands free has none
_EAVES = 0.1  # that must show above the wall
_EYES_ABOVE, _EYES_BELOW = 0.2, 0.65  # the wall's lowest row, for a camera at the ground floor


def cuts_of_given(rectangle: Rectangle, photo: LabelledPhoto) -> list[str]:
    """A user's corners are believed, unless they put a side outside the photo."""
    top, bottom, left, right = _shares_seen(rectangle, photo, -_BEYOND)
    return _codes(top < _LEAST_SEEN, bottom < _LEAST_SEEN, min(left, right) < _LEAST_OF_A_SIDE)


def cuts_of_found(house: Elevation, rows: WindowRows | None, photo: LabelledPhoto) -> list[str]:
    """A wall that was followed up to the frame may go on behind it."""
    top, bottom, left, right = _shares_seen(house.rectangle, photo, _BEYOND)
    lacks_top, lacks_bottom = top < _LEAST_SEEN, bottom < _LEAST_SEEN
    if rows:
        lacks_top = not _shows_last_storey(house, rows, photo)
        lacks_bottom = lacks_bottom and not _shows_ground_floor(house, rows)
    return _codes(lacks_top, lacks_bottom, min(left, right) < _LEAST_OF_A_SIDE)


def stands_free(house: Elevation, rows: WindowRows, photo: LabelledPhoto) -> bool:
    """Whether both sides have sky, a roof or the frame beside their upper halves."""
    aside = house.in_columns(_BESIDE * rows.pitch) / house.parts.shape[1]
    points = lattice(_ALONG / 2, np.array([-aside, 1 + aside]))
    parts = photo.parts_at(house.rectangle.places(points))
    return bool(((parts != OBSTACLE) & (parts < WALL)).mean(axis=0).min() >= _LEAST_SEEN)


def _codes(*are_cut: bool) -> list[str]:
    codes = CUT_TOP, CUT_BOTTOM, CUT_SIDE
    return [code for code, is_cut in zip(codes, are_cut, strict=True) if is_cut]


def _shares_seen(rectangle: Rectangle, photo: LabelledPhoto, margin: float) -> Floats:
    """Of lines that far outside its top, bottom, left and right."""
    level = lattice(np.array([-margin, 1 + margin]), _ALONG)
    places = rectangle.places(np.concatenate([level, level[..., ::-1]]))
    return np.asarray((photo.parts_at(places) != OUTSIDE).mean(axis=1))


def _shows_last_storey(house: Elevation, rows: WindowRows, photo: LabelledPhoto) -> bool:
    """Whether there is sky above the highest windows, or room in which no more of them show."""
    margin = -_EAVES * rows.pitch
    highest = rows.middles[0] - _HEADROOM * rows.pitch
    heights = np.linspace(min(highest, margin), rows.tops[0], 8)
    parts = photo.parts_at(house.rectangle.places(lattice(heights / len(house.parts), _ALONG)))
    has_sky, has_room = ((parts == OTHER) | (parts == ROOF)).any(axis=0), parts[0] != OUTSIDE
    return bool(has_sky.mean() >= _LEAST_SEEN or has_room.mean() >= _LEAST_ROOM)


def _shows_ground_floor(house: Elevation, rows: WindowRows) -> bool:
    """Whether the lowest storey in the frame has a door, or is at the camera's height."""
    height = len(house.parts)
    has_door = bool((house.doors[:, 2] > height - rows.pitch / 2).any())
    return has_door or -_EYES_ABOVE < (house.horizon - height) / rows.pitch < _EYES_BELOW
