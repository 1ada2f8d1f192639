"""Say where the frame cuts a facade off."""

import numpy as np

from gpufacade.facades.elevation import Elevation
from gpufacade.facades.scene import OTHER, OUTSIDE, Scene
from gpufacade.facades.storeys import Rows, has_blank_ground_floor
from gpufacade.geometry.lenses import Floats
from gpufacade.geometry.rectangles import Rectangle

CUT_TOP, CUT_BOTTOM, CUT_SIDE = "cut_top", "cut_bottom", "cut_side"

_ALONG = (np.arange(24) + 0.5) / 24
_BEYOND = 0.02  # of a facade's side: how far outside it the photo must go on
_LEAST_SEEN = 0.2  # of the eaves or of the foot
_LEAST_OF_A_SIDE = 0.5
# In storeys.
_HEADROOM = 0.8  # above the highest windows' middle, within which the next ones would show
_EYES_BELOW, _EYES_ABOVE = 1.0, 1.2  # the frame's bottom, for a camera at the ground floor


def cuts_of_given(rectangle: Rectangle, scene: Scene) -> list[str]:
    """A user's corners are believed, unless they put a side outside the photo."""
    top, bottom, left, right = _shares_seen(rectangle, scene, -_BEYOND)
    return _codes(top < _LEAST_SEEN, bottom < _LEAST_SEEN, min(left, right) < _LEAST_OF_A_SIDE)


def cuts_of_found(house: Elevation, rows: Rows | None, scene: Scene) -> list[str]:
    """A wall that was followed up to the frame may go on behind it."""
    top, bottom, left, right = _shares_seen(house.rectangle, scene, _BEYOND)
    lacks_top, lacks_bottom = top < _LEAST_SEEN, bottom < _LEAST_SEEN
    if rows:
        lacks_top = not _shows_last_storey(house, rows, scene)
        lacks_bottom = lacks_bottom and not _shows_ground_floor(house, rows)
    return _codes(lacks_top, lacks_bottom, min(left, right) < _LEAST_OF_A_SIDE)


def _codes(*are_cut: bool) -> list[str]:
    codes = CUT_TOP, CUT_BOTTOM, CUT_SIDE
    return [code for code, is_cut in zip(codes, are_cut, strict=True) if is_cut]


def _shares_seen(rectangle: Rectangle, scene: Scene, margin: float) -> Floats:
    """Of lines that far outside its top, bottom, left and right."""
    level = _points(np.array([-margin, 1 + margin]))
    places = rectangle.places(np.concatenate([level, level[..., ::-1]]))
    return np.asarray((scene.parts_at(places) != OUTSIDE).mean(axis=1))


def _shows_last_storey(house: Elevation, rows: Rows, scene: Scene) -> bool:
    """Whether there is sky above the highest windows, or room in which no more of them show."""
    heights = np.linspace(rows.middles[0] - _HEADROOM * rows.pitch, rows.tops[0], 8)
    parts = scene.parts_at(house.rectangle.places(_points(heights / len(house.parts))))
    ends = (parts[0] != OUTSIDE) | (parts == OTHER).any(axis=0)
    return bool(ends.mean() >= _LEAST_SEEN)


def _shows_ground_floor(house: Elevation, rows: Rows) -> bool:
    """Whether the lowest storey in the frame is at the camera's height, or has a door or a shop."""
    height = len(house.parts)
    eyes = (height - house.horizon) / rows.pitch
    has_door = (house.doors[:, 2] > height - rows.pitch / 2).any()
    looks_so = has_door or has_blank_ground_floor(rows, height)
    return bool(eyes > -_EYES_BELOW and (eyes < _EYES_ABOVE or looks_so))


def _points(downs: Floats) -> Floats:
    """(len(downs), n, 2): a rectangle's own points, along level lines."""
    return np.stack(np.broadcast_arrays(downs[:, None], _ALONG), axis=-1)
