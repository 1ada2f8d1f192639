"""Which of a model's classes are windows, doors and wall."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gpufacade.errors import InputError

_WINDOW = {"window", "pane", "windowpane", "glazing"}
_DOOR = {"door", "entrance"}
_PLAIN_WALL = {"wall", "facade", "façade", "building", "house", "skyscraper"}
_ON_THE_WALL = {
    *("arch", "balcony", "balconie", "blind", "column", "cornice", "deco", "decoration"),
    *("molding", "moulding", "ornament", "pillar", "shop", "shopfront", "shutter", "sill"),
    "storefront",
}


class Roles(NamedTuple):
    """Indices of the classes that play each part. `wall` is the gross wall, openings included."""

    window: tuple[int, ...]
    door: tuple[int, ...]
    wall: tuple[int, ...]

    @property
    def plain_wall(self) -> list[int]:
        """The wall without its openings."""
        return [index for index in self.wall if index not in self.window + self.door]

    def window_to_wall_ratio(self, pixels: NDArray[Any]) -> float | None:
        """From each class's pixels. None where there is no wall, or no class for windows."""
        wall = int(pixels[list(self.wall)].sum())
        return int(pixels[list(self.window)].sum()) / wall if self.window and wall else None


def find_roles(class_names: Sequence[str], given: Mapping[str, Sequence[str]] | None) -> Roles:
    """The roles that were given by class name, and the others from what the names say."""
    given = given or {}
    for role, names in given.items():
        if role not in Roles._fields:
            raise InputError(f"unknown role {role!r}: the roles are {', '.join(Roles._fields)}")
        if isinstance(names, str) or not set(names) <= set(class_names):
            raise InputError(
                f"the role {role!r} needs a list of classes from {list(class_names)}, not {names!r}"
            )
    words = [_words(name) for name in class_names]

    def playing(role: str, nouns: set[str]) -> set[int]:
        if role in given:
            return {class_names.index(name) for name in given[role]}
        # The last word decides: a basement window is a window, and a window sill is not.
        return {k for k, name in enumerate(words) if name and name[-1] in nouns}

    window, door = playing("window", _WINDOW), playing("door", _DOOR)
    wall = playing("wall", _PLAIN_WALL)
    if wall:  # without a class for the wall itself, its area is unknown
        wall |= window | door
        if "wall" not in given:
            wall |= {k for k, name in enumerate(words) if name and name[0] in _ON_THE_WALL}
            wall |= playing("wall", _ON_THE_WALL)
    return Roles(*(tuple(sorted(classes)) for classes in (window, door, wall)))


def roof_classes(class_names: Sequence[str]) -> list[int]:
    """Data without such a class usually count the roof as part of the building."""
    return [index for index, name in enumerate(class_names) if _words(name)[-1:] == ["roof"]]


def filler_class(class_names: Sequence[str], roles: Roles) -> int:
    """The class for bars and transparent pixels: the one that is least like a building."""

    def likeness(index: int) -> tuple[bool, bool, bool]:
        is_empty = _words(class_names[index]) in (["background"], ["sky"])
        return index in roles.window + roles.door, index in roles.wall, not is_empty

    return min(range(len(class_names)), key=likeness)


@lru_cache(maxsize=1024)
def _words(name: str) -> list[str]:
    """Lower-case words in the singular; none for a name such as `non-building`.

    Of synonyms, as in `building, edifice` or `wall (brick)`, the first that names a part counts.
    """
    synonyms = [
        [word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", synonym)]
        for synonym in re.split(r"[,;/|(]", name.lower())
    ]
    parts = _WINDOW | _DOOR | _PLAIN_WALL | _ON_THE_WALL
    words = next((words for words in synonyms if parts.intersection(words[-1:])), synonyms[0])
    return [] if {"no", "non", "not"} & {*words, *synonyms[0]} else words
