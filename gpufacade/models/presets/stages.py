"""The default preset's two stages, which training and labelling share."""

from typing import NamedTuple

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.backend.tables import CERTAIN
from gpufacade.features.scene.appearance import appearance
from gpufacade.features.scene.description import Scene, describe_scene
from gpufacade.geometry.resizing import resized, shape_with
from gpufacade.learning.trees import Trees, softmax

_SHARE_OF_PROBABILITY = ((np.arange(CERTAIN + 1) * 255 + CERTAIN // 2) // CERTAIN).astype(np.uint8)


class Layout(NamedTuple):
    """Where the stages look. A model's file records it."""

    sigmas: tuple[float, ...] = (1.4, 2.8, 5.6)
    views: tuple[int, ...] = (100, 60)  # percent of the pixels; the odd ones are mirrored
    map_step: int = 2  # pixels for each of the first stage's scores, along a side
    grid_step: int = 4  # and for each of the second's


def shares_of(scores: Array) -> Array:
    """(n, K) scores of trees as shares: uint8 probabilities out of 255."""
    return backend.xp.take(backend.device.resident(_SHARE_OF_PROBABILITY), softmax(scores))


def first_stage(images: Stack, trees: Trees, layout: Layout) -> tuple[Scene, Stack]:
    """The images' scene, and maps of the mean shares that their views' regions get."""
    xp, maps, views = backend.xp, images.frames.in_cells(layout.map_step), len(layout.views)
    total, scenes = xp.full((maps.pixels, trees.n_classes), views // 2, np.uint16), []
    for number, percent in enumerate(layout.views):
        mirrored = number % 2 == 1
        frames = Frames(
            shape_with(max(1, height * width * percent // 100), (height, width))
            for height, width in images.frames.shapes
        )
        scenes.append(describe_scene(resized(images, frames, mirrored=mirrored), layout.sigmas))
        shares = shares_of(trees.scores(appearance(scenes[-1])))
        owners = xp.take(scenes[-1].owners, backend.resize.nearest_pixels(frames, maps, mirrored))
        total += xp.take(shares, owners, axis=0)
    return scenes[0], Stack(maps, (total // views).astype(np.uint8))


def grid_points(maps: Frames, grids: Frames) -> Array:
    """The points that the second stage scores, in raster order, as pixels of the first's maps."""
    return backend.resize.nearest_pixels(maps, grids, False)
