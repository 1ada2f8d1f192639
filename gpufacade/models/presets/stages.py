"""The default preset's two stages, which training and labelling share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.tables import CERTAIN
from gpufacade.features.scene.appearance import appearance
from gpufacade.features.scene.description import Scene, describe_scene
from gpufacade.geometry.resizing import Shape, nearest, resized, sampled, shape_with
from gpufacade.learning.trees import Trees, softmax


class Layout(NamedTuple):
    """Where the stages look. A model's file records it."""

    sigmas: tuple[float, ...] = (1.4, 2.8, 5.6)
    views: tuple[int, ...] = (100, 60)  # percent of the pixels; the odd ones are mirrored
    map_step: int = 2  # pixels for each of the first stage's scores, along a side
    grid_step: int = 4  # and for each of the second's

    def map_shape(self, shape: tuple[int, ...]) -> Shape:
        return -(-shape[0] // self.map_step), -(-shape[1] // self.map_step)

    def grid_shape(self, shape: tuple[int, ...]) -> Shape:
        return -(-shape[0] // self.grid_step), -(-shape[1] // self.grid_step)

    def points(self, shape: tuple[int, ...]) -> NDArray[np.int32]:
        """The grid's points in raster order, as (n, 2) places in the first stage's map."""
        axes = map(nearest, self.map_shape(shape), self.grid_shape(shape))
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=2).reshape(-1, 2).astype(np.int32)


def shares_of(scores: Array) -> Array:
    """(n, K) scores of trees as uint8 probabilities out of 255."""
    return ((softmax(scores).astype(np.int32) * 255 + CERTAIN // 2) // CERTAIN).astype(np.uint8)


def first_stage(image: Array, trees: Trees, layout: Layout) -> tuple[Scene, Array]:
    """The image's scene, and the (h, w, K) uint8 mean of its views' region scores."""
    xp, shape = backend.xp, layout.map_shape(image.shape)
    total, scenes = xp.zeros((*shape, trees.n_classes), np.uint16), []
    for number, percent in enumerate(layout.views):
        pixels = max(1, image.shape[0] * image.shape[1] * percent // 100)
        view = resized(image, shape_with(pixels, image.shape), mirrored=number % 2 == 1)
        scenes.append(scene := describe_scene(view, layout.sigmas))
        owners = sampled(scene.owners[:, ::-1] if number % 2 else scene.owners, shape)
        total += xp.take(shares_of(trees.scores(appearance(scene))), owners, axis=0)
    return scenes[0], ((total + len(scenes) // 2) // len(scenes)).astype(np.uint8)
