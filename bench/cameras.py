"""Frontal photos of facades, seen through random cameras."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from gpufacade.backend.stacks import Shape

SHAPE = (600, 800)  # turned upright for what is taller than wide
MOST_ASIDE, MOST_UP, MOST_ROLL = 50, 25, 3  # degrees
FOCAL_LENGTHS = 0.55, 1.2  # in diagonals of the view: 24 to 52 mm on 35 mm film
_SKY, _GROUND = ((120, 160, 220), (215, 225, 240)), (105, 105, 108)


class Wall(NamedTuple):
    photo: np.ndarray
    classes: np.ndarray


class View(NamedTuple):
    photo: np.ndarray
    classes: np.ndarray
    homographies: list[np.ndarray]  # for each wall, from its (row, column, 1) to the view's
    facings: list[float]  # for each wall, in degrees, if the camera looks north
    focal_length: float  # in pixels


def random_view(walls: Sequence[Wall], seed: int, nothing: int) -> View:
    """One wall, or two of one height that meet at a right angle, under a plain sky.

    They fill 80 to 98 % of the view's height or width. `nothing` is the class of all around them.
    """
    random = np.random.default_rng(seed)
    least, most = (-MOST_ASIDE, MOST_ASIDE) if len(walls) == 1 else (90 - MOST_ASIDE, MOST_ASIDE)
    yaw, pitch, roll = np.radians(
        random.uniform((least, 0, -MOST_ROLL), (most, MOST_UP, MOST_ROLL))
    )
    focal = random.uniform(*FOCAL_LENGTHS) * np.hypot(*SHAPE)
    filled = random.uniform(0.8, 0.98)

    # The world is (down, right, ahead), in heights of a wall, from the top of the corner.
    placings, facings = [], []
    for place, wall in enumerate(walls):
        height, width = wall.classes.shape
        angle = place * np.pi / 2 - yaw
        facings.append(180 - np.degrees(angle))
        along = np.array([0, np.cos(angle), np.sin(angle)])
        start = along * (place - 1) * width / height
        placings.append(np.column_stack([(1 / height, 0, 0), along / height, start]))
    corners = np.hstack(
        [placing @ corners_of(wall).T for placing, wall in zip(placings, walls, strict=True)]
    )
    middle = (corners.min(axis=1) + corners.max(axis=1)) / 2
    (cos_pitch, cos_roll), (sin_pitch, sin_roll) = np.cos([pitch, roll]), np.sin([pitch, roll])
    turn = np.array([[cos_roll, -sin_roll, 0], [sin_roll, cos_roll, 0], [0, 0, 1]]) @ np.array(
        [[cos_pitch, 0, sin_pitch], [0, 1, 0], [-sin_pitch, 0, cos_pitch]]
    )
    seen = turn @ (corners - middle[:, None])
    shape = SHAPE if np.ptp(seen[0]) < np.ptp(seen[1]) else SHAPE[::-1]
    distance = (abs(seen[:2]) * focal / (filled * np.array(shape)[:, None] / 2) - seen[2]).max()
    lens = np.array([[focal, 0, shape[0] / 2], [0, focal, shape[1] / 2], [0, 0, 1]])
    shift = np.outer(np.array([0, 0, distance]) - turn @ middle, (0, 0, 1))
    homographies = [lens @ (turn @ placing + shift) for placing in placings]

    photo = Image.fromarray(_backdrop(homographies, walls, shape))
    classes = Image.new("L", shape[::-1], nothing)
    for wall, homography in zip(walls, homographies, strict=True):
        inside = _warped(np.full_like(wall.classes, 255), homography, shape, 2).reduce(2)
        photo.paste(_warped(wall.photo, homography, shape, 2).reduce(2), mask=inside)
        mask = _warped(np.full_like(wall.classes, 255), homography, shape, 1)
        classes.paste(_warped(wall.classes, homography, shape, 1), mask=mask)
    return View(np.array(photo), np.array(classes), homographies, facings, focal)


def corners_of(wall: Wall) -> np.ndarray:
    """(4, 3), clockwise from the top left, as (row, column, 1)."""
    height, width = wall.classes.shape
    return np.array([(0, 0, 1), (0, width, 1), (height, width, 1), (height, 0, 1)], float)


def _backdrop(
    homographies: Sequence[np.ndarray], walls: Sequence[Wall], shape: Shape
) -> np.ndarray:
    """Sky, and ground from the highest point of the walls' feet down."""
    feet = np.hstack(
        [own @ corners_of(wall)[2:].T for own, wall in zip(homographies, walls, strict=True)]
    )
    rows = np.linspace(*_SKY, shape[0])
    rows[int((feet[0] / feet[2]).min()) :] = _GROUND
    return np.repeat(rows[:, None], shape[1], axis=1).astype(np.uint8)


def _warped(picture: np.ndarray, homography: np.ndarray, shape: Shape, zoom: int) -> Image.Image:
    swap = [1, 0, 2]  # Pillow puts the column first
    back = np.linalg.inv(np.diag([zoom, zoom, 1]) @ homography)[swap][:, swap]
    return Image.fromarray(picture).transform(
        (shape[1] * zoom, shape[0] * zoom),
        Image.Transform.PERSPECTIVE,
        (back / back[2, 2]).ravel()[:8].tolist(),
        Image.Resampling.BILINEAR if picture.ndim == 3 else Image.Resampling.NEAREST,
    )
