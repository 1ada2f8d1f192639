"""A rectangle's labels and colours as if seen from straight ahead, on a coarse grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpufacade.facades.objects import Objects
from gpufacade.facades.search.labelled import LabelledPhoto, Parts, Tones
from gpufacade.geometry.lenses import Floats
from gpufacade.geometry.rectangles import Rectangle

_CELLS = 9_000
_LEAST_ROWS, _LEAST_COLUMNS, _LONGEST_SIDE = 100, 40, 480


@dataclass(frozen=True, eq=False)
class Elevation:
    """Boxes are (top, left, bottom, right), in its cells. Those need not be square."""

    rectangle: Rectangle
    parts: Parts  # (rows, columns)
    tones: Tones
    _window_boxes: Floats  # of all the photo's windows
    _door_boxes: Floats

    @classmethod
    def of(cls, rectangle: Rectangle, photo: LabelledPhoto) -> "Elevation":
        height, width, _ = np.linalg.norm(rectangle.to_rays, axis=0)
        rows = int(min(max((_CELLS * height / width) ** 0.5, _LEAST_ROWS), _LONGEST_SIDE))
        shape = rows, int(min(max(rows * width / height, _LEAST_COLUMNS), _LONGEST_SIDE))
        places = rectangle.grid(shape)
        boxes = (_boxes_on(rectangle, it) * (shape * 2) for it in (photo.windows, photo.doors))
        return cls(rectangle, photo.parts_at(places), photo.tones_at(places), *boxes)

    def part(self, top: int, left: int, bottom: int, right: int) -> "Elevation":
        start, size = np.array([(top, left), (bottom - top, right - left)]) / self.parts.shape
        cells, origin = np.s_[top:bottom, left:right], (top, left, top, left)
        return Elevation(
            self.rectangle.part(start, size),
            self.parts[cells],
            self.tones[cells],
            self._window_boxes - origin,
            self._door_boxes - origin,
        )

    def columns(self, left: int, right: int) -> "Elevation":
        return self.part(0, left, len(self.parts), right)

    @cached_property
    def window_indices(self) -> NDArray[np.intp]:
        """Which of the photo's windows have their middles on it."""
        return self._with_middles_on_it(self._window_boxes)

    @cached_property
    def door_indices(self) -> NDArray[np.intp]:
        return self._with_middles_on_it(self._door_boxes)

    @cached_property
    def windows(self) -> Floats:
        return self._window_boxes[self.window_indices]

    @cached_property
    def doors(self) -> Floats:
        return self._door_boxes[self.door_indices]

    @cached_property
    def aspect(self) -> float:
        """Its width over its height."""
        height, width = np.linalg.norm(self.rectangle.to_rays[:, :2], axis=0)
        return float(width / height)

    def in_columns(self, rows: float) -> float:
        """The columns that are as wide as those rows are high."""
        return rows / len(self.parts) / self.aspect * int(self.parts.shape[1])

    @cached_property
    def horizon(self) -> float:
        """The row that is as high as the camera."""
        sides, corner = self.rectangle.to_rays[:, :2], self.rectangle.to_rays[:, 2]
        return -float(np.linalg.solve(sides.T @ sides, sides.T @ corner)[0]) * len(self.parts)

    def _with_middles_on_it(self, boxes: Floats) -> NDArray[np.intp]:
        middles = (boxes[:, :2] + boxes[:, 2:]) / 2
        return np.flatnonzero(((middles >= 0) & (middles < self.parts.shape)).all(axis=1))


def rows_between(top: float, bottom: float) -> slice:
    return slice(max(int(top), 0), max(int(bottom), 0) + 1)


def _boxes_on(rectangle: Rectangle, objects: Objects) -> Floats:
    """The objects' boxes in the rectangle's own points; NaN for those behind its plane."""
    if not len(objects):
        return np.zeros((0, 4))
    points = rectangle.points(np.concatenate(objects.polygons).astype(np.float64))
    starts = np.cumsum([0, *map(len, objects.polygons[:-1])])
    low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    return np.hstack([low, np.maximum(high, low + 1e-4)])  # a thin object's polygon is a line
