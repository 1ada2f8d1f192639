"""Turn places in a photo into directions from the camera, and back.

A ray is (down, right, ahead), of any length. Straight lines and planes are the same things to rays
whatever the lens, so all that is built on them holds for flat photos and panoramas alike.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.geometry.borders import Box
from gpufacade.geometry.framing import Framing
from gpufacade.geometry.spheres import levelling
from gpufacade.io.photosphere import Coverage

Floats = NDArray[np.float64]

USUAL_FOCAL_LENGTH = 0.75  # in diagonals of the picture: a 32 mm lens on 35 mm film


class FlatLens(NamedTuple):
    """A lens that looks at the middle of the box.

    If its focal length is not known, a usual one stands in. Lines stay straight then, but angles
    between rays are a little off.
    """

    box: Box
    focal_length: float | None = None  # in pixels

    @property
    def matrix(self) -> Floats:
        """From a ray to (row, column, 1), up to a factor."""
        top, left, bottom, right = self.box
        focal = self.focal_length or USUAL_FOCAL_LENGTH * math.hypot(*self.box.shape)
        return np.array([[focal, 0, (top + bottom) / 2], [0, focal, (left + right) / 2], [0, 0, 1]])

    def rays(self, places: Floats) -> Floats:
        """(..., 3) from (..., 2) rows and columns."""
        matrix = self.matrix
        return homogeneous((places - matrix[:2, 2]) / matrix[0, 0])

    def places(self, rays: Floats) -> Floats:
        """(..., 2) rows and columns of rays that point ahead."""
        matrix = self.matrix
        scales = matrix[0, 0] / rays[..., 2]
        return np.moveaxis(np.array([rays[..., k] * scales + matrix[k, 2] for k in (0, 1)]), 0, -1)


class SphereLens(NamedTuple):
    """An equirectangular panorama in the box. Its rays are level, however the camera was held, and
    ahead is the way of its middle column."""

    box: Box
    coverage: Coverage

    def rays(self, places: Floats) -> Floats:
        """(..., 3) from (..., 2) rows and columns."""
        top, bottom, width = np.radians(self.coverage[:3])
        down, across = np.moveaxis((places - self.box[:2]) / self.box.shape, -1, 0)
        latitudes, longitudes = top - down * (top - bottom), (across - 0.5) * width
        level = np.cos(latitudes)
        parts = -np.sin(latitudes), level * np.sin(longitudes), level * np.cos(longitudes)
        return np.asarray(np.stack(parts, axis=-1) @ levelling(self.coverage).T)

    def places(self, rays: Floats) -> Floats:
        """(..., 2) rows and columns."""
        top, bottom, width = np.radians(self.coverage[:3])
        down, right, ahead = np.moveaxis(rays @ levelling(self.coverage), -1, 0)
        latitudes, longitudes = np.arctan2(-down, np.hypot(right, ahead)), np.arctan2(right, ahead)
        shares = np.stack([(top - latitudes) / (top - bottom), longitudes / width + 0.5], axis=-1)
        return np.asarray(shares * self.box.shape + self.box[:2])

    @property
    def turn(self) -> float:
        """The columns of a whole turn."""
        return self.box.shape[1] * 360 / self.coverage.width


Lens = FlatLens | SphereLens


def lens_of(framing: Framing) -> Lens:
    if framing.coverage:
        return SphereLens(framing.box, framing.coverage)
    return FlatLens(framing.box, framing.focal_length)


def homogeneous(points: Floats) -> Floats:
    """(..., 2) points with a third coordinate of 1."""
    return np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None])


def cross(first: Floats, second: Floats) -> Floats:
    """As `np.cross`, which takes several times as long for a few vectors."""
    after, before = [1, 2, 0], [2, 0, 1]
    return first[..., after] * second[..., before] - first[..., before] * second[..., after]
