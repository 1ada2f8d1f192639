"""All that the search for facades knows of a photo."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.jit import jit
from gpufacade.facades.objects import Objects, WindowScores
from gpufacade.facades.roles import Roles, roof_classes
from gpufacade.geometry.framing import Framing
from gpufacade.geometry.lenses import Floats

# What a place shows. An OBSTACLE may have wall behind it, and OTHER things, such as the sky and the
# street, have none. From ROOF on, a place is a building's, and from WALL on its gross wall's.
OUTSIDE, OBSTACLE, OTHER, ROOF, WALL, GLAZING, DOORWAY = range(7)

Parts = NDArray[np.uint8]
Tones = NDArray[np.float32]  # (..., 3): lightness, redness and yellowness

# In logarithms, a shadow changes mainly the lightness. With some levels added, the noise of dark
# pixels does not pass for colour.
_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + 16)
_LEVELS = np.arange(256, dtype=np.uint8)
_OBSTACLE_NAMES = re.compile(
    r"\b(bicycle|bus|bush|car|fence|hedge|lamp|palm|people|person|plant|pole|sign|traffic|tree|truck"
    r"|van|vegetation|vehicle)(e?s)?\b|^other$"
)


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    """A photo and its labels, on the host. Places are (..., 2) rows and columns of the photo."""

    image: NDArray[np.uint8]
    reduction: int  # the photo's pixels for each of the image's, along a side
    classes: NDArray[np.uint8]
    confidence: NDArray[np.uint8]  # a coarse sample of the framing's box
    framing: Framing
    class_names: tuple[str, ...]
    roles: Roles
    window_scores: WindowScores
    windows: Objects
    doors: Objects

    @cached_property
    def knows_roofs(self) -> bool:
        return ROOF in self._part_of

    def parts_at(self, places: Floats) -> Parts:
        """Bars and transparent pixels are OUTSIDE, like the frame."""
        box, opaque = self.framing.box, self._opaque
        parts = _looked_up(self.classes, self._part_of, places, box)
        if opaque is not None:
            parts *= _looked_up(opaque, _LEVELS, places - box[:2], (0, 0, *opaque.shape))
        return parts

    def confidence_at(self, places: Floats) -> NDArray[np.uint8]:
        """Out of 255."""
        box, shape = self.framing.box, self.confidence.shape
        coarse = (places - box[:2]) * np.divide(shape, box.shape)
        return _looked_up(self.confidence, _LEVELS, coarse, (0, 0, *shape))

    def tones_at(self, places: Floats) -> Tones:
        tones = np.empty((*places.shape[:-1], 3), np.float32)
        flat = np.ascontiguousarray(places).reshape(-1, 2)
        _tones(_frozen(self.image), _LOGARITHMS, flat, 1 / self.reduction, tones.reshape(-1, 3))
        return tones

    @cached_property
    def _opaque(self) -> NDArray[np.uint8] | None:
        return None if self.framing.opaque is None else self.framing.opaque.astype(np.uint8)

    @cached_property
    def _part_of(self) -> Parts:
        return _parts_of_classes(self.class_names, self.roles)


@lru_cache(maxsize=16)
def _parts_of_classes(names: Sequence[str], roles: Roles) -> Parts:
    are_obstacles = [bool(_OBSTACLE_NAMES.search(name.lower().replace("_", " "))) for name in names]
    parts = np.where(are_obstacles, OBSTACLE, OTHER).astype(np.uint8)
    parts[list(roof_classes(names))] = ROOF
    parts[list(roles.wall)] = WALL
    parts[list(roles.door)] = DOORWAY
    parts[list(roles.window)] = GLAZING
    return parts


def _frozen(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Read-only, as some pictures are, so that each loop is compiled only once."""
    view = np.ascontiguousarray(picture).view()
    view.flags.writeable = False
    return view


def _looked_up(
    picture: NDArray[np.uint8], table: NDArray[np.uint8], places: Floats, box: Sequence[int]
) -> NDArray[np.uint8]:
    """The table's entry for the pixel at each place, and 0 outside the box."""
    values, flat = np.zeros(places.shape[:-1], np.uint8), np.ascontiguousarray(places)
    _look_up(_frozen(picture), table, flat.reshape(-1, 2), tuple(map(int, box)), values.reshape(-1))
    return values


@jit
def _look_up(
    picture: NDArray[np.uint8],
    table: NDArray[np.uint8],
    places: Floats,
    box: tuple[int, ...],
    values: NDArray[np.uint8],  # OUT
) -> None:
    top, left, bottom, right = box
    for at in range(len(values)):
        row, column = places[at, 0], places[at, 1]
        if top <= row < bottom and left <= column < right:
            values[at] = table[picture[np.uint32(row), np.uint32(column)]]


@jit
def _tones(
    image: NDArray[np.uint8],
    logarithms: NDArray[np.float32],
    places: Floats,
    scale: float,  # from those to the image's pixels
    tones: Tones,  # OUT: 0 outside the image
) -> None:
    for at in range(len(tones)):
        y, x = places[at, 0] * scale, places[at, 1] * scale
        red = green = blue = np.float32(0)
        if 0 <= y < image.shape[0] and 0 <= x < image.shape[1]:
            row, column = np.uint32(y), np.uint32(x)
            red, green = logarithms[image[row, column, 0]], logarithms[image[row, column, 1]]
            blue = logarithms[image[row, column, 2]]
        tones[at, 0] = (red + green + blue) / 3
        tones[at, 1], tones[at, 2] = 3 * (red - green), 3 * (green - blue)
