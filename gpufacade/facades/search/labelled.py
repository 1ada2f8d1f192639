"""All that the search for facades knows of a photo."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.facades.objects import Objects
from gpufacade.facades.roles import Roles
from gpufacade.geometry.framing import Framing
from gpufacade.geometry.lenses import Floats

# What a place shows. An OBSTACLE may have wall behind it, and OTHER things, such as sky, roofs and
# the street, have none. From WALL on, a place belongs to the gross wall.
OUTSIDE, OBSTACLE, OTHER, WALL, GLAZING, DOORWAY = range(6)

_OBSTACLE_NAMES = re.compile(
    r"\b(bicycle|bus|bush|car|fence|hedge|lamp|palm|people|person|plant|pole|sign|traffic|tree|truck"
    r"|van|vegetation|vehicle)(e?s)?\b|^other$"
)


class LabelledPhoto(NamedTuple):
    """A photo and its labels, on the host."""

    image: NDArray[np.uint8]
    reduction: int  # the photo's pixels for each of the image's, along a side
    classes: NDArray[np.uint8]
    framing: Framing
    class_names: tuple[str, ...]
    roles: Roles
    windows: Objects
    doors: Objects

    def parts_at(self, places: Floats) -> NDArray[np.uint8]:
        """What (..., 2) places show. Bars and transparent pixels are OUTSIDE, like the frame."""
        box, opaque = self.framing.box, self.framing.opaque
        rows, columns = places[..., 0], places[..., 1]
        shown = (rows >= box.top) & (rows < box.bottom)
        shown &= (columns >= box.left) & (columns < box.right)
        if opaque is not None:
            shown &= _values_at(opaque, places - box[:2])
        part_of = _parts_of_classes(self.class_names, self.roles)
        return np.asarray(part_of.take(_values_at(self.classes, places)) * shown)

    def colours_at(self, places: Floats) -> NDArray[np.uint8]:
        return _values_at(self.image, places / self.reduction)


@lru_cache(maxsize=16)
def _parts_of_classes(names: Sequence[str], roles: Roles) -> NDArray[np.uint8]:
    are_obstacles = [bool(_OBSTACLE_NAMES.search(name.lower().replace("_", " "))) for name in names]
    parts = np.where(are_obstacles, OBSTACLE, OTHER).astype(np.uint8)
    parts[list(roles.wall)] = WALL
    parts[list(roles.door)] = DOORWAY
    parts[list(roles.window)] = GLAZING
    return parts


def _values_at(picture: NDArray[Any], places: Floats) -> NDArray[Any]:
    """Places outside it take the nearest pixel's."""
    rows, columns = (
        places[..., axis].clip(0, picture.shape[axis] - 1).astype(np.intp) for axis in (0, 1)
    )
    if not picture.flags.c_contiguous:
        return np.asarray(picture[rows, columns])
    pixels = picture.reshape(-1, *picture.shape[2:])  # `take` is several times quicker
    return np.asarray(pixels.take(rows * picture.shape[1] + columns, axis=0))
