"""Find a photo's facades, and measure each in its own plane."""

import math
from collections.abc import Sequence

import numpy as np

from gpufacade.facades.facade import Facade
from gpufacade.facades.objects import Objects
from gpufacade.facades.scene import Scene
from gpufacade.geometry.lenses import FlatLens, lens_of
from gpufacade.geometry.rectangles import Rectangle

_SIDE = 128


def survey(scene: Scene, given: Sequence[Rectangle] | None, reduction: int) -> tuple[Facade, ...]:
    rectangles = _search(scene) if given is None else given
    areas = [math.prod(rectangle.shape(1)) for rectangle in rectangles]
    return tuple(
        _measured(scene, rectangle, place == np.argmax(areas), reduction)
        for place, rectangle in enumerate(rectangles)
    )


def _search(scene: Scene) -> list[Rectangle]:
    lens, is_wall = lens_of(scene.framing), np.isin(scene.classes, scene.roles.wall)
    if not isinstance(lens, FlatLens) or not is_wall.any():
        return []
    (top, bottom), (left, right) = (np.percentile(it, (1, 99)) for it in np.nonzero(is_wall))
    corners = [(top, left), (top, right + 2), (bottom + 2, right + 2), (bottom + 2, left)]
    return [Rectangle.between(corners, lens, scene.framing.shape)]


def _measured(scene: Scene, rectangle: Rectangle, main: bool, reduction: int) -> Facade:
    def inside(objects: Objects) -> Objects:
        middles = rectangle.points((objects.boxes[:, :2] + objects.boxes[:, 2:]) / 2)
        return objects.take((abs(middles - 0.5) <= 0.5).all(axis=1))

    places = rectangle.places((np.indices((_SIDE, _SIDE)).reshape(2, -1).T + 0.5) / _SIDE)
    rows, columns = places[((places >= 0) & (places < scene.classes.shape)).all(1)].astype(int).T
    ratio = scene.roles.window_to_wall_ratio(np.bincount(scene.classes[rows, columns], None, 256))
    windows, doors = inside(scene.windows), inside(scene.doors)
    storeys, reach = 0, -1
    for top, _, bottom, _ in sorted(windows.boxes.tolist()):
        storeys, reach = storeys + (top > reach), max(reach, (top + bottom) / 2)
    warnings = () if storeys else ("no_windows",)
    shape = rectangle.shape(reduction)
    return Facade(windows, doors, storeys or None, ratio, bool(main), warnings, shape, rectangle)
