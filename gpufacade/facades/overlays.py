"""Photos with their classes painted over them, a batch at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.stacks import Frames, Shape, Stack

SCREEN_SIDE = 1920


def overlays(
    images: Stack,
    reductions: Sequence[int],
    classes: Stack,
    colours: NDArray[Any],
    max_side: int = SCREEN_SIDE,
) -> Stack:
    """The images in grey, tinted by class and with the classes outlined; void, -1, is darkened.

    Each image may be smaller than its class map, by its whole factor in `reductions`. One with a
    side over `max_side` is shrunk by a whole factor.
    """
    image_blocks, class_blocks, shapes = [], [], []
    for (height, width), reduction in zip(classes.frames.shapes, reductions, strict=True):
        reduced = height // reduction, width // reduction
        rows, columns = block_of(reduced, max_side)
        image_blocks.append((rows, columns))
        class_blocks.append((rows * reduction, columns * reduction))
        shapes.append((reduced[0] // rows, reduced[1] // columns))
    frames = Frames(shapes)
    if shapes != images.frames.shapes:
        images = backend.painting.block_means(images, image_blocks, frames)
    if shapes != classes.frames.shapes:
        classes = backend.painting.block_centres(classes, class_blocks, frames)
    # The photo turns grey: over its own colours, a yellow car tinted purple would look like a wall.
    palette = np.vstack([(0, 0, 0), colours]).astype(np.uint8)
    return backend.painting.paint(images, classes.values.astype(np.int32), palette)


def block_of(shape: Shape, max_side: int) -> Shape:
    """The rows and columns that become one pixel."""
    factor = -(-max(shape) // max_side)
    return min(factor, shape[0]), min(factor, shape[1])
