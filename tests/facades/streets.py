"""Drawn houses, seen through a camera, with their true classes as a result."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from gpufacade.backend.stacks import Stack
from gpufacade.facades.objects import WindowScores
from gpufacade.facades.result import ClassMeanings, results_of
from gpufacade.facades.roles import find_roles
from gpufacade.geometry.framing import find_framings
from gpufacade.geometry.spheres import MANY_VIEWS
from gpufacade.io.exif import Shot
from gpufacade.io.photos import decoded

NAMES = ("sky", "road", "wall", "window", "door", "tree")
SKY, ROAD, WALL, WINDOW, DOOR, TREE = range(6)
COLOURS = np.array(
    [(100, 140, 230), (100, 100, 100), (0, 0, 0), (30, 40, 60), (90, 50, 20), (40, 110, 40)],
    np.uint8,
)
SCALE = 20  # pixels of a drawing in a metre
STOREY = BAY = 3  # metres
EYES = 1.7


class House(NamedTuple):
    photo: np.ndarray
    classes: np.ndarray
    roof: int = 0  # rows, above the eaves

    @property
    def ratio(self):
        below = self.classes[self.roof :]
        return (below == WINDOW).sum() / np.isin(below, (WALL, WINDOW, DOOR)).sum()


def house(
    storeys, bays, colour=(220, 200, 160), *, dormers=False, cellar=False, shop=False, sill=0
):
    """A door in the first bay and a window in each other. Like the roof, a shop counts as wall."""
    roof, plinth, side = 3 * SCALE * dormers, SCALE * cellar, STOREY * SCALE
    classes = np.full((roof + storeys * side + plinth, bays * side), WALL, np.uint8)
    for bay in range(bays):
        left = bay * side + 18
        for storey in range(storeys - shop):
            top = roof + storey * side + 14 - sill
            classes[top : top + 28, left : left + 24] = WINDOW
        if dormers and bay % 2:
            classes[20:44, left : left + 24] = WINDOW
        if cellar:
            classes[-14:-4, left : left + 24] = WINDOW
    classes[-plinth - side :, :side] = WALL
    classes[-plinth - 44 :, 18:42] = DOOR
    photo = COLOURS[classes]
    photo[classes == WALL] = colour
    photo[:roof][classes[:roof] == WALL] = (130, 60, 50)
    return House(photo, classes, roof)


class Placed(NamedTuple):
    """In metres (right, ahead) from the camera, and degrees by which its right end turns away."""

    house: House
    left_end: tuple[float, float]
    turn: float = 0

    @property
    def along(self):
        return np.array([np.cos(np.radians(self.turn)), np.sin(np.radians(self.turn))])

    @property
    def corners(self):
        """(4, 3) as (down, right, ahead), clockwise from the left end of the eaves."""
        height, width = np.subtract(self.house.classes.shape, (self.house.roof, 0)) / SCALE
        left, right = np.array(self.left_end), self.left_end + width * self.along
        top = EYES - height
        return np.array([(top, *left), (top, *right), (EYES, *right), (EYES, *left)])


class Camera(NamedTuple):
    pitch: float = 10
    focal: float = 420
    shape: tuple[int, int] = (360, 480)

    @property
    def turn(self):
        cosine, sine = np.cos(np.radians(self.pitch)), np.sin(np.radians(self.pitch))
        return np.array([[cosine, 0, sine], [0, 1, 0], [-sine, 0, cosine]])

    def rays(self, places):
        offsets = places - np.divide(self.shape, 2)
        return np.dstack([offsets, np.full(places.shape[:2], self.focal)]) @ self.turn

    def places(self, points):
        seen = points @ self.turn.T
        return self.focal * seen[:, :2] / seen[:, 2:] + np.divide(self.shape, 2)


class Panorama(NamedTuple):
    shape: tuple[int, int] = (500, 1000)

    def rays(self, places):
        down, across = np.moveaxis((places / self.shape - 0.5) * (np.pi, 2 * np.pi), -1, 0)
        return np.dstack([np.tan(down), np.sin(across), np.cos(across)])

    def places(self, points):
        down, right, ahead = points.T
        angles = np.arctan2(down, np.hypot(right, ahead)), np.arctan2(right, ahead)
        return (np.transpose(angles) / (np.pi, 2 * np.pi) + 0.5) * self.shape


def seen(camera, *street):
    """The photo and its classes. Later houses are in front of earlier ones."""
    rays = camera.rays((np.dstack(np.indices(np.multiply(camera.shape, 2))) + 0.5) / 2)
    classes = np.where(rays[..., 0] > 0, ROAD, SKY).astype(np.uint8)
    photo = COLOURS[classes]
    for placed in street:
        normal = placed.along[::-1] * (-1, 1)
        distances = (placed.left_end @ normal) / (rays[..., 1:] @ normal)
        hits = rays * distances[..., None]
        height, width = placed.house.classes.shape
        rows = height + (hits[..., 0] - EYES) * SCALE
        columns = (hits[..., 1:] - placed.left_end) @ placed.along * SCALE
        on = (distances > 0) & (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        at = rows[on].astype(int), columns[on].astype(int)
        photo[on], classes[on] = placed.house.photo[at], placed.house.classes[at]
    return np.array(Image.fromarray(photo).reduce(2)), classes[::2, ::2]


def result_of(photo, classes, names=NAMES, projection="flat", **tags):
    own = decoded(photo)._replace(shot=Shot(**tags))
    meanings = ClassMeanings(names, find_roles(names, None), COLOURS, WindowScores())
    framings = find_framings([own], 170_000, 4 / 3, MANY_VIEWS, projection)
    labels = Stack.of([classes.copy()]), Stack.of([np.full_like(classes, 255)])
    return results_of([own], Stack.of([own.image]), framings, labels, meanings)[0]
