"""Boxes placed around points, and the means of pictures over them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Stack
from gpufacade.backend.steps import BoxMean
from gpufacade.features.scene.sheet import Columns, Sheet, slots_of

ALL = 1 << 17  # a reach past every border


class Box(NamedTuple):
    """Offsets from a point. The bottom row and the right column are the first outside."""

    top: int
    left: int
    bottom: int
    right: int


def around(rows: int, columns: int, down: int = 0, right: int = 0) -> Box:
    """Reaching that far from the point, or from a place beside it."""
    return Box(down - rows, right - columns, down + rows + 1, right + columns + 1)


def squares(*reaches: int) -> dict[str, Box]:
    return {f"square_{reach}": around(reach, reach) for reach in reaches}


def ring(distance: int, reach: int) -> dict[str, Box]:
    """Squares above, below, left and right of the point."""
    return {
        f"above_{distance}": around(reach, reach, down=-distance),
        f"below_{distance}": around(reach, reach, down=distance),
        f"left_{distance}": around(reach, reach, right=-distance),
        f"right_{distance}": around(reach, reach, right=distance),
    }


def arms(name: str, length: int, reach: int) -> dict[str, Box]:
    """Strips that lead up, down, left and right from the point."""
    near, far = -reach, reach + 1
    return {
        f"{name}_up": Box(-length, near, 0, far),
        f"{name}_down": Box(1, near, length + 1, far),
        f"{name}_left": Box(near, -length, far, 0),
        f"{name}_right": Box(near, 1, far, length + 1),
    }


class BoxMeans:
    """The columns of a sheet that are means of one kind of picture, summed in square cells.

    A mean is -1 where its box lies outside the picture.
    """

    def __init__(self, sheet: Sheet, cell: int) -> None:
        self._sheet, self._cell = sheet, cell
        self._boxes: list[BoxMean] = []

    def features(self, boxes: Mapping[str, Box], channels: Sequence[str]) -> dict[str, Columns]:
        """A feature `box.channel` for each box, and each of the picture's first channels."""
        return {
            name: self._added(box, self._sheet.features(name, dict.fromkeys(channels)))
            for name, box in boxes.items()
        }

    def scratch(self, box: Box, channels: Sequence[str]) -> Columns:
        return self._added(box, {channel: self._sheet.scratch() for channel in channels})

    def fill(self, table: Array, pictures: Stack, points: Array) -> None:
        """For uint8 pictures, and an int32 pixel of theirs for each row of the table."""
        sums = backend.boxes.integral(pictures, self._cell)
        backend.boxes.box_means(sums, self._cell, pictures.frames, points, self._as_table, table)

    def _added(self, box: Box, columns: Columns) -> Columns:
        self._boxes.append(BoxMean(*box, len(columns), slots_of(columns.values()).start))
        return columns

    @cached_property
    def _as_table(self) -> NDArray[np.int32]:
        return np.array(self._boxes, np.int32)
