"""Boxes placed around points, and the means of planes over them."""

from math import prod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array

ROW, COLUMN = range(2)  # of a point
ALL = 1 << 17  # a reach past every border

Box: TypeAlias = list[tuple[int, int]]
"""For top, left, bottom and right: a coordinate of the point, and an offset from it."""


def around(rows: int, columns: int, down: int = 0, right: int = 0) -> Box:
    """Reaching that far from the point, or from a place beside it."""
    first = [(ROW, down - rows), (COLUMN, right - columns)]
    return [*first, (ROW, down + rows + 1), (COLUMN, right + columns + 1)]


def ring(distance: int, reach: int) -> list[Box]:
    """Squares above, below, left and right of the point."""
    steps = (-distance, 0), (distance, 0), (0, -distance), (0, distance)
    return [around(reach, reach, *step) for step in steps]


def arms(length: int, reach: int) -> list[Box]:
    """Strips that lead up, down, left and right from the point."""
    near, far = -reach, reach + 1
    return [
        [(ROW, -length), (COLUMN, near), (ROW, 0), (COLUMN, far)],
        [(ROW, 1), (COLUMN, near), (ROW, length + 1), (COLUMN, far)],
        [(ROW, near), (COLUMN, -length), (ROW, far), (COLUMN, 0)],
        [(ROW, near), (COLUMN, 1), (ROW, far), (COLUMN, length + 1)],
    ]


def table_of(*boxes: Box) -> NDArray[np.int32]:
    return np.array(boxes, np.int32)


class Sums:
    """The summed-area table of (H, W, C) uint8 values on the back end, in square cells."""

    def __init__(self, values: Array, cell: int) -> None:
        self._table = backend.context.integral(values, cell)
        self._cell, self._shape = cell, values.shape[:2]

    def means(self, points: Array, boxes: NDArray[np.int32], depth: int | None = None) -> Array:
        """(n, boxes, depth) float32, or -1 outside the plane. `boxes` is a module's constant."""
        placed = points, backend.device.resident(boxes), depth or self._table.shape[2]
        return backend.context.box_means(self._table, self._cell, self._shape, *placed)


def joined(parts: list[Array]) -> Array:
    """Arrays with a row for each region or point, side by side as one float32 table."""
    flat = [
        part.reshape(len(part), prod(part.shape[1:])).astype(np.float32, copy=False)
        for part in parts
    ]
    return backend.xp.concatenate(flat, axis=1)
