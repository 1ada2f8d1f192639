"""A rectangle on a wall, as a photo or a panorama shows it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpufacade.backend.jit import jit
from gpufacade.errors import InputError
from gpufacade.geometry.lenses import FlatLens, Floats, Lens, SphereLens, cross, unit
from gpufacade.geometry.rectification import (
    aspect_ratio,
    checked_corners,
    from_unit_square,
    upright_outline,
)
from gpufacade.io.photos import Decoded

_SQUARE = np.array([(0, 0), (0, 1), (1, 1), (1, 0)], np.float64)
_STEPS_ON_A_BENT_SIDE = 16
_LEAST_AHEAD = 0.05  # of a corner's unit ray, in a view that faces the rectangle
_PATCH = 16  # pixels of an upright picture, within which a panorama's bending does not show


def lattice(downs: Floats, acrosses: Floats) -> Floats:
    """The (downs, acrosses, 2) points that pair each of the first with each of the second."""
    points = np.empty((len(downs), len(acrosses), 2))
    points[..., 0], points[..., 1] = downs[:, None], acrosses
    return points


@jit
def _project(matrix: Floats, points: Floats) -> None:
    """Apply a homography to (n, 2) points, in place."""
    for at in range(len(points)):
        y, x = points[at, 0], points[at, 1]
        scale = 1 / (matrix[2, 0] * y + matrix[2, 1] * x + matrix[2, 2])
        points[at, 0] = (matrix[0, 0] * y + matrix[0, 1] * x + matrix[0, 2]) * scale
        points[at, 1] = (matrix[1, 0] * y + matrix[1, 1] * x + matrix[1, 2]) * scale


class Rectangle(NamedTuple):
    """Its own points are (down, across), each from 0 to 1."""

    lens: Lens
    to_rays: Floats  # (3, 3), from (down, across, 1)

    @classmethod
    def between(
        cls, corners: Any, lens: Lens, shape: tuple[int, int], allowed: Sequence[Any] = ()
    ) -> "Rectangle":
        """From a user's four (row, column) points in a photo of that shape, in any order.

        They may lie as far outside it as the `allowed` points do.
        """
        if isinstance(lens, FlatLens):
            outline = upright_outline(checked_corners(corners, shape, allowed))
            return cls(lens, from_unit_square(lens.rays(outline)[:, :2]))
        if lens.coverage.width == 360:  # columns may run on past the right edge, for another turn
            allowed = [*allowed, (0, 2 * shape[1])]
        rays = lens.rays(checked_corners(corners, shape, allowed))
        _, right, ahead = rays.sum(axis=0)
        yaw = math.atan2(right, ahead)
        facing = np.array(
            [[1, 0, 0], [0, math.cos(yaw), -math.sin(yaw)], [0, math.sin(yaw), math.cos(yaw)]]
        )
        seen = rays @ facing.T
        if seen[:, 2].min() < _LEAST_AHEAD:
            raise InputError("the corners cannot be those of one wall: they surround the camera")
        return cls(lens, facing.T @ from_unit_square(upright_outline(seen[:, :2] / seen[:, 2:])))

    def places(self, points: Floats) -> Floats:
        """The (row, column) in the photo of (..., 2) points of its own."""
        if isinstance(self.lens, SphereLens):
            return self.lens.places(points @ self.to_rays.T[:2] + self.to_rays[:, 2])
        places = np.array(points, np.float64, order="C")
        _project(self.lens.matrix @ self.to_rays, places.reshape(-1, 2))
        return places

    def grid(self, shape: tuple[int, int]) -> Floats:
        """The (rows, columns, 2) places of the middles of its cells."""
        return self.places(lattice(*((np.arange(length) + 0.5) / length for length in shape)))

    def patches(self, count: int) -> tuple[Floats, Floats]:
        """Cut into count × count cells: a place in each, and their areas in the photo."""
        marks = self.grid((2 * count, 2 * count))  # at the middles of each cell's quarters
        falling, rising = marks[1::2, 1::2] - marks[::2, ::2], marks[::2, 1::2] - marks[1::2, ::2]
        if isinstance(self.lens, SphereLens):
            turn = self.lens.turn
            for step in (falling, rising):
                step[..., 1] = (step[..., 1] + turn / 2) % turn - turn / 2
        areas = 2 * abs(falling[..., 0] * rising[..., 1] - falling[..., 1] * rising[..., 0])
        return marks[::2, ::2], areas

    @property
    def angle_aside(self) -> float:
        """How far to the left or right of straight ahead its middle is seen from, in radians."""
        down, across, corner = self.to_rays.T
        middle, across = corner + across / 2, unit(across)
        return math.atan2(abs(middle @ across), abs(middle @ unit(cross(down, across))))

    def part(self, start: Floats, size: Floats) -> "Rectangle":
        within = np.array([[size[0], 0, start[0]], [0, size[1], start[1]], [0, 0, 1]])
        return Rectangle(self.lens, self.to_rays @ within)

    def points(self, places: Floats) -> Floats:
        """The reverse of `places`. NaN where the photo looks away from the wall's plane."""
        found = self.lens.rays(places) @ np.linalg.inv(self.to_rays).T
        return np.asarray(found[..., :2] / np.where(found[..., 2:] > 0, found[..., 2:], np.nan))

    @property
    def outline(self) -> Floats:
        """Clockwise from the top-left corner. Across a panorama's join, columns run on."""
        if isinstance(self.lens, FlatLens):
            return self.places(_SQUARE)
        sides = np.linspace(_SQUARE, np.roll(_SQUARE, -1, axis=0), _STEPS_ON_A_BENT_SIDE, False)
        rows, columns = self.places(sides.swapaxes(0, 1).reshape(-1, 2)).T
        columns = np.unwrap(columns, period=self.lens.turn)
        if columns.min() < self.lens.box.left and self.lens.coverage.width == 360:
            columns += self.lens.turn
        return np.column_stack([rows, columns])

    @property
    def corners(self) -> Floats:
        outline = self.outline
        return outline[:: len(outline) // 4]

    def shape(self, reduction: int) -> tuple[int, int]:
        """Of an upright picture with about as many pixels as the photo, so reduced, gives it."""
        rows, columns = self.outline.T
        area = abs(rows @ np.roll(columns, 1) - columns @ np.roll(rows, 1)) / 2
        area = min(area, math.prod(self.lens.box.shape)) / reduction**2
        if isinstance(self.lens, FlatLens):
            in_box = self.lens.matrix @ self.to_rays
            in_box[:2] -= np.outer(self.lens.box[:2], in_box[2])
            aspect = aspect_ratio(in_box / in_box[2, 2], np.array(self.lens.box.shape, np.float64))
        else:
            height, width, _ = np.linalg.norm(self.to_rays, axis=0)
            aspect = width / height
        return max(round(math.sqrt(area / aspect)), 1), max(round(math.sqrt(area * aspect)), 1)

    def homography(self, shape: tuple[int, int]) -> Floats:
        """To an upright picture of that shape, from (row, column, 1) or from a panorama's ray."""
        lens = self.lens
        to_photo = lens.matrix @ self.to_rays if isinstance(lens, FlatLens) else self.to_rays
        return np.asarray(np.diag([*shape, 1]) @ np.linalg.inv(to_photo))

    def picture(self, photo: Decoded, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The upright picture, from the photo's image on the host. Past its edges it is black."""
        height, width = shape = self.shape(photo.reduction)
        if isinstance(self.lens, SphereLens):
            return self._from_panorama(image, shape, photo.reduction)
        scale = np.diag([1 / photo.reduction, 1 / photo.reduction, 1])
        swap = [1, 0, 2]  # Pillow puts the column first
        matrix = (scale @ np.linalg.inv(self.homography(shape)))[swap][:, swap]
        coefficients = (matrix / matrix[2, 2]).ravel()[:8].tolist()
        upright = Image.fromarray(image).transform(
            (width, height), Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BILINEAR
        )
        return np.array(upright)

    def _from_panorama(
        self, image: NDArray[np.uint8], shape: tuple[int, int], reduction: int
    ) -> NDArray[np.uint8]:
        assert isinstance(self.lens, SphereLens)
        rows, columns = (np.r_[0:length:_PATCH, length] for length in shape)
        knots = self.places(np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1) / shape)
        if self.lens.coverage.width == 360:  # turned, so that the join lies behind the camera
            left, turn = self.lens.box.left, self.lens.turn
            image = image[:, left // reduction : self.lens.box.right // reduction]
            middle = self.places(np.array([0.5, 0.5]))[1] - left
            shift = round((turn / 2 - middle) / reduction)
            image = np.roll(image, shift, axis=1)
            knots[..., 1] = (knots[..., 1] - left + shift * reduction) % turn
        knots = knots[..., ::-1] / reduction
        quads = np.concatenate([knots[:-1, :-1], knots[1:, :-1], knots[1:, 1:], knots[:-1, 1:]], -1)
        mesh = [
            ((*map(int, (columns[j], rows[i], columns[j + 1], rows[i + 1])),), quads[i, j].tolist())
            for i, j in np.ndindex(quads.shape[:2])
        ]
        upright = Image.fromarray(image).transform(
            shape[::-1], Image.Transform.MESH, mesh, Image.Resampling.BILINEAR
        )
        return np.array(upright)
