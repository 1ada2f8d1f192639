"""Find a photo's facades, and choose the main one. It all runs on the host."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from gpufacade.facades.facade import Facade
from gpufacade.facades.search.bounds import trimmed
from gpufacade.facades.search.elevation import Elevation
from gpufacade.facades.search.figures import LEAST_WINDOWS, PLAIN_SIZE, House, measured
from gpufacade.facades.search.labelled import WALL, LabelledPhoto
from gpufacade.facades.search.neighbours import find_blocks, find_houses
from gpufacade.facades.search.planes import find_planes
from gpufacade.geometry.borders import Box
from gpufacade.geometry.rectangles import Rectangle
from gpufacade.geometry.tiles import Tiles

Given: TypeAlias = tuple[Rectangle, Facade | None]
"""A user's rectangle, and the facade that the search finds in just that place, if any."""

_LEAST_SIZE = 0.01  # of what the model sees at once, for a facade with a window
_LEAST_BLANK_ASPECT = 0.4  # a narrower wall without windows is a strip of some other
_BLANK_WEIGHT = 0.3  # for each window that a wall lacks of two, in the choice of the main one
_EDGE_WEIGHT = 0.1  # of wall at the photo's left and right edges, in that choice
_STRIP = 3.5  # width over height
_STRETCH = 2  # heights of a strip, that are searched at once
_CLEARANCE = 0.1  # of those, between a whole house and the end of a stretch


def find_facades(photo: LabelledPhoto) -> tuple[Facade, ...]:
    """From left to right."""
    box = photo.framing.box
    is_strip = isinstance(photo.framing.views, Tiles) and box.shape[1] > _STRIP * box.shape[0]
    houses = list(_along_strip(photo)) if is_strip else _within(box, photo)
    main = max(houses, key=lambda it: it.prominence, default=None)
    return tuple(measured(it, photo, it is main) for it in houses)


def given_facades(photo: LabelledPhoto, given: Sequence[Given]) -> tuple[Facade, ...]:
    """One that the search has found too keeps its figures and its warnings."""
    houses = [weighed(Elevation.of(it, photo), photo) for it, _ in given]
    main = max(houses, key=lambda it: it.prominence, default=None)
    return tuple(
        replace(found, main=it is main) if found else measured(it, photo, it is main, True)
        for it, (_, found) in zip(houses, given, strict=True)
    )


def _along_strip(photo: LabelledPhoto) -> Iterator[House]:
    """No one lens took a strip, so each stretch is searched as a photo of its own.

    The next stretch starts after the last whole house. One without any is made longer.
    """
    top, start, bottom, end = photo.framing.box
    length = usual = _STRETCH * (bottom - top)
    while start + length < end:
        stop = start + length
        found = _within(Box(top, start, bottom, stop), photo)
        ends = [it.wall.rectangle.corners[1:3, 1].mean() for it in found]
        count = sum(column < stop - _CLEARANCE * usual for column in ends)
        if count and ends[count - 1] > start + _CLEARANCE * usual:
            yield from found[:count]
            start, length = int(ends[count - 1]), usual
        elif found:
            length *= 2
        else:
            start, length = start + length // 2, usual
    yield from _within(Box(top, start, bottom, end), photo)


def _within(box: Box, photo: LabelledPhoto) -> list[House]:
    """From left to right."""
    planes = find_planes(photo, box, _LEAST_SIZE * photo.framing.view_area)
    blocks = (block for plane in planes for block in find_blocks(Elevation.of(plane, photo)))
    houses = [
        weighed(trimmed(wall, photo.knows_roofs), photo)._replace(is_close_call=is_close_call)
        for block in blocks
        for wall, is_close_call in find_houses(block)
    ]
    return sorted(filter(_is_large, houses), key=lambda it: it.column)


def weighed(wall: Elevation, photo: LabelledPhoto) -> House:
    box = photo.framing.box
    places, areas = wall.rectangle.patches(12)
    areas *= photo.parts_at(places) >= WALL
    aside = 2 * abs((places[..., 1] - box.left) / box.shape[1] - 0.5)
    prominence = (areas * (1 - (1 - _EDGE_WEIGHT) * aside)).sum()
    prominence *= _BLANK_WEIGHT ** max(LEAST_WINDOWS - len(wall.windows), 0)
    return House(wall, areas.sum() / photo.framing.view_area, prominence, places[6, 6, 1])


def _is_large(house: House) -> bool:
    wall = house.wall
    if len(wall.windows):
        return house.size >= _LEAST_SIZE
    return house.size >= PLAIN_SIZE and wall.aspect >= _LEAST_BLANK_ASPECT
