"""Class names and colours, and the built-in meanings of masks' values."""

import colorsys
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpufacade.io.listing import fold

Colour: TypeAlias = tuple[int, int, int]

VOID = -1
BACKGROUND = "background"

_VOID_NAMES = frozenset({"", "void", "ignore", "unlabeled", "unlabelled"})
FAMILIAR_COLOURS: dict[str, Colour] = {
    BACKGROUND: (72, 72, 72),
    "balcony": (150, 80, 220),
    "building": (200, 90, 70),
    "door": (250, 200, 30),
    "facade": (200, 90, 70),
    "sky": (140, 215, 235),
    "vegetation": (50, 160, 60),
    "wall": (200, 90, 70),
    "window": (30, 90, 240),
}


@dataclass(frozen=True)
class ClassSet:
    """What the values of masks mean. Several may have one name, and a name may stand for void."""

    title: str
    names: tuple[str, ...]
    by_index: Mapping[int, str]
    by_colour: Mapping[Colour, str]
    may_have_heading: bool = False  # its first name could be a heading, which would shift the rest

    def colours(self) -> dict[str, Colour]:
        return {name: colour for colour, name in reversed(list(self.by_colour.items()))}


def _numbered(title: str, first: int, **colours: Colour) -> ClassSet:
    by_colour = {colour: name for name, colour in colours.items()}
    return ClassSet(title, tuple(colours), dict(enumerate(colours, first)), by_colour)


BUILT_IN = {
    "etrims": _numbered(
        "etrims",
        0,
        void=(0, 0, 0),
        building=(128, 0, 0),
        car=(128, 0, 128),
        door=(128, 128, 0),
        pavement=(128, 128, 128),
        road=(128, 64, 0),
        sky=(0, 128, 128),
        vegetation=(0, 128, 0),
        window=(0, 0, 128),
    ),
    "cmp": _numbered(
        "cmp",
        1,
        background=(0, 0, 170),
        facade=(0, 0, 255),
        window=(0, 85, 255),
        door=(0, 170, 255),
        cornice=(0, 255, 255),
        sill=(85, 255, 170),
        balcony=(170, 255, 85),
        blind=(255, 255, 0),
        deco=(255, 170, 0),
        molding=(255, 85, 0),
        pillar=(255, 0, 0),
        shop=(170, 0, 0),
    ),
    "ecp": _numbered(
        "ecp",
        0,
        void=(0, 0, 0),
        window=(255, 0, 0),
        wall=(255, 255, 0),
        balcony=(128, 0, 255),
        door=(255, 128, 0),
        roof=(0, 0, 255),
        sky=(128, 255, 255),
        shop=(0, 255, 0),
        chimney=(128, 128, 128),
    ),
}


def label_of(value: object) -> str:
    """A JSON value as a class's name; null stands for void."""
    return "" if value is None else str(value)


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"[\s\0-\x1f\ud800-\udfff]+", " ", name).strip())


def class_key(name: str) -> str:
    """Equal for names of one class: `Window` and `window`, `_background_` and `background`."""
    key = fold(_tidy(name)).strip("_")
    return "void" if key in _VOID_NAMES else key


def unite(names: Iterable[str]) -> tuple[tuple[str, ...], dict[str, int]]:
    """The classes among some names, in order and as first spelt, and each name's index or VOID."""
    classes: list[str] = []
    by_key, lookup = {"void": VOID}, {}
    for name in names:
        key = class_key(name)
        if key not in by_key:
            by_key[key] = len(classes)
            classes.append(BACKGROUND if key == BACKGROUND else _tidy(name))
        lookup[name] = by_key[key]
    return tuple(classes), lookup


def distinct_colours(names: Sequence[str], wishes: Mapping[str, Colour]) -> NDArray[np.uint8]:
    """(K, 3) colours, no two alike. A class gets the one wished for if that is still free."""
    by_key = {class_key(name): colour for name, colour in reversed(list(wishes.items()))}
    chosen: dict[str, Colour] = {}
    for source in (by_key, FAMILIAR_COLOURS):
        for name in names:
            colour = source.get(class_key(name))
            if name not in chosen and colour and colour not in chosen.values():
                chosen[name] = colour
    taken = set(chosen.values())
    spare = (colour for colour in _spread_colours() if colour not in taken)
    for name in names:
        if name not in chosen:
            chosen[name] = next(spare)
            taken.add(chosen[name])
    return np.array([chosen[name] for name in names], np.uint8).reshape(-1, 3)


def _spread_colours() -> Iterator[Colour]:
    for step in count():
        hue, saturation = (0.47 + step * 0.618034) % 1, 0.9 - 0.5 * (step * 0.7548777 % 1)
        red, green, blue = colorsys.hsv_to_rgb(hue, saturation, 0.95 - 0.4 * (step * 0.56984 % 1))
        yield round(255 * red), round(255 * green), round(255 * blue)
