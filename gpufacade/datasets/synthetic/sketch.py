"""A sheet on which synthetic scenes are painted flat, and then seen in slight perspective.

Only arithmetic that IEEE 754 fixes is used, and only random streams that Python and NumPy promise
to keep, so a seed gives the same picture on every machine.
"""

import math
import random
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Tint: TypeAlias = NDArray[np.float32]

MARGIN = 0.12  # around the view, whose height is 1; perspective looks into it
_FINENESS = 1.5  # of the sheet's pixels to the picture's


class Area(NamedTuple):
    rows: slice
    columns: slice
    inside: NDArray[np.bool_] | None = None

    @property
    def where(self) -> NDArray[np.bool_] | bool:
        return True if self.inside is None else self.inside


class Sketch:
    """x runs right from 0 to `width`, y down from 0 to 1."""

    def __init__(self, seed: int, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.width = shape[1] / shape[0]
        self._random = random.Random(seed)
        self._bits = np.random.PCG64(seed)
        self._scale = _FINENESS * shape[0]
        size = [math.ceil((side + 2 * MARGIN) * self._scale) for side in (1, self.width)]
        self.y, self.x = (
            (np.arange(n, dtype=np.float32) + 0.5) / self._scale - MARGIN for n in size
        )
        self._colours = np.zeros((3, *size), np.float32)
        self._classes = np.zeros(size, np.int16)
        self.grain, self.blotches, self.clouds = (self._noise(size, s) for s in (0.006, 0.035, 0.2))

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self._random.random()

    def chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def pick(self, choices: Sequence[Item]) -> Item:
        return choices[int(self.between(0, len(choices)))]

    def tint(self, choices: Sequence[tuple[int, int, int]], spread: float = 7) -> Tint:
        """One of the colours, a little off."""
        return np.array([v + self.between(-spread, spread) for v in self.pick(choices)], np.float32)

    def _speckle(self, *shape: int) -> NDArray[np.float32]:
        count = math.prod(shape)
        raw = self._bits.random_raw(count // 8 + 1).astype("<u8").view(np.int8)
        return np.divide(raw[:count].reshape(shape), 128, dtype=np.float32)

    def _noise(self, size: list[int], spacing: float) -> NDArray[np.float32]:
        """Smooth values in -1..1, with features that far apart."""
        step = max(1.0, spacing * self._scale)
        noise = self._speckle(*(int(n / step) + 2 for n in size))
        for axis in (1, 0):
            weight, index = np.modf(np.arange(size[axis]) / step)
            weight = np.expand_dims(weight * weight * (3 - 2 * weight), 1 - axis).astype(np.float32)
            before, after = (noise.take(index.astype(int) + n, axis) for n in (0, 1))
            noise = before + (after - before) * weight
        return noise

    def box(self, left: float, top: float, right: float, bottom: float) -> Area:
        x0, y0, x1, y1 = (
            max(0, round((v + MARGIN) * self._scale)) for v in (left, top, right, bottom)
        )
        return Area(slice(y0, max(y1, y0 + (y0 > 0))), slice(x0, max(x1, x0 + (x0 > 0))))

    def oval(self, x: float, y: float, rx: float, ry: float, ragged: float = 0) -> Area:
        reach = 1 + ragged
        area = self.box(x - reach * rx, y - reach * ry, x + reach * rx, y + reach * ry)
        across, down = (self.x[area.columns] - x) / rx, (self.y[area.rows, None] - y) / ry
        edge = 1 + ragged * (self.grain[area[:2]] + self.blotches[area[:2]])
        return area._replace(inside=across * across + down * down < edge)

    def trapezium(self, left: float, top: float, right: float, bottom: float, inset: float) -> Area:
        """A box whose top is `inset` shorter at either end."""
        area = self.box(left, top, right, bottom)
        x, slope = (
            self.x[area.columns],
            (bottom - self.y[area.rows, None]) * (inset / (bottom - top)),
        )
        return area._replace(inside=(x > left + slope) & (x < right - slope))

    def paint(
        self, area: Area, tint: Tint, label: int | None = None, below: Tint | None = None
    ) -> None:
        """Fill with a colour that may fade to another one below; no label keeps the class."""
        target = self._colours[:, area.rows, area.columns]
        colour = tint[:, None, None]
        if below is not None:
            fade = np.arange(target.shape[1], dtype=np.float32) / max(1, target.shape[1])
            colour = colour + (below - tint)[:, None, None] * fade[:, None]
        np.copyto(target, colour, where=area.where)
        if label is not None:
            np.copyto(self._classes[area[:2]], label, where=area.where)

    def shade(self, area: Area, factor: Any) -> None:
        target = self._colours[:, area.rows, area.columns]
        np.multiply(target, factor, out=target, where=area.where)

    def blend(self, area: Area, tint: Tint, weight: Any) -> None:
        target = self._colours[:, area.rows, area.columns]
        np.add(target, (tint[:, None, None] - target) * weight, out=target, where=area.where)

    def roughen(self, area: Area, grain: float, blotches: float, clouds: float = 0) -> None:
        part = area[:2]
        noise = grain * self.grain[part] + blotches * self.blotches[part]
        self.shade(area, 1 + noise + clouds * self.clouds[part])

    def courses(
        self, area: Area, height: float, length: float, joints: float, spread: float
    ) -> None:
        """Shade as rows of bricks, stones or tiles."""
        down, row = np.modf((self.y[area.rows, None] + 1) / height)
        across, column = np.modf((self.x[area.columns] + 1) / length + row % 2 / 2)
        tones = 1 + spread * self._speckle(1024)
        factor = tones[(row.astype(np.int32) * 67 + column.astype(np.int32)) & 1023]
        is_joint = (down < 0.002 / height) | (across < 0.002 / length)
        self.shade(area, np.where(is_joint, np.float32(joints), factor))

    def photograph(self, light: Tint) -> tuple[NDArray[np.uint8], NDArray[np.int16]]:
        """The picture and its classes, from a camera that is a little tilted and turned."""
        height, width = self.shape
        y = ((np.arange(height, dtype=np.float32) + 0.5) / height - 0.5)[:, None]
        x = (np.arange(width, dtype=np.float32) + 0.5) / height - self.width / 2
        reach = max(1, self.width)
        tilt, turn, roll = (
            self.between(*r) / reach for r in ((0, 0.13), (-0.16, 0.16), (-0.02, 0.02))
        )
        depth = 1 + tilt * y + turn / reach * x
        positions = []
        for position, centre, limit in (
            (y + roll * x, 0.5, len(self.y)),
            (x - roll * y, self.width / 2, len(self.x)),
        ):
            exact = ((position / depth + (centre + MARGIN)) * self._scale - 0.5).clip(
                0, limit - 1.01
            )
            positions.append(np.modf(exact))
        (down, row), (across, column) = positions
        stride = len(self.x)
        index = row.astype(np.intp) * stride + column.astype(np.intp)
        a, b, c, d = (
            self._colours.reshape(3, -1).take(index + n, 1) for n in (0, 1, stride, stride + 1)
        )
        upper = a + (b - a) * across
        picture = upper + (c + (d - c) * across - upper) * down
        picture *= light[:, None, None] * (1 - self.between(0.05, 0.25) * (y * y + x * x / reach))
        picture += self.between(1, 4) * self._speckle(3, height, width) + 0.5
        classes = self._classes.take(index + stride * (down > 0.5) + (across > 0.5))
        return np.ascontiguousarray(
            picture.clip(0, 255).astype(np.uint8).transpose(1, 2, 0)
        ), classes
