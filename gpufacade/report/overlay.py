"""A photo with its classes painted over it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.arrays import (
    checked_image,
    checked_labels,
    in_kind,
    on_callers_device,
    to_numpy,
)
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Frames, Shape, Stack
from gpufacade.errors import InputError

SCREEN_SIDE = 1920


@on_callers_device
def overlay(image: Any, class_map: Any, colours: Any, max_side: int = SCREEN_SIDE) -> Array:
    """The photo in grey, tinted by class and with the classes outlined: (h, w, 3) uint8.

    `class_map` is (H, W), with indices into the (K, 3) `colours` and -1 for void, which is
    darkened. A photo with a side over `max_side` is shrunk by a whole factor.

    >>> import numpy as np
    >>> grey = np.full((1, 3, 3), 100, np.uint8)
    >>> overlay(grey, [[0, 0, -1]], [(200, 0, 0)]).tolist()
    [[[150, 50, 50], [200, 0, 0], [50, 50, 50]]]
    """
    photo, classes = checked_image(image), checked_labels(class_map, "class_map")
    if classes.shape != photo.shape[:2]:
        raise InputError(f"class_map has shape {classes.shape}, but the image {photo.shape[:2]}")
    palette = to_numpy(colours)
    if palette.shape[1:] != (3,) or palette.dtype.kind not in "ui" or (palette >> 8).any():
        raise InputError("colours must have shape (K, 3) and hold whole numbers from 0 to 255")
    if not -1 <= int(classes.min()) <= int(classes.max()) < len(palette):  # waits for the device
        raise InputError(f"class_map must hold indices of the {len(palette)} colours, or -1")
    [painted] = overlays(Stack.of([photo]), [1], Stack.of([classes]), palette, max_side).pictures()
    return in_kind(painted, image, class_map)


def overlays(
    images: Stack,
    reductions: Sequence[int],
    classes: Stack,
    colours: NDArray[Any],
    max_side: int = SCREEN_SIDE,
) -> Stack:
    """`overlay` for a batch on the back end. Each image may be smaller than its class map, by its
    whole factor in `reductions`."""
    image_blocks, class_blocks, shapes = [], [], []
    for (height, width), reduction in zip(classes.frames.shapes, reductions, strict=True):
        reduced = height // reduction, width // reduction
        rows, columns = _block_of(reduced, max_side)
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


def shrink(image: Array, max_side: int) -> Array:
    """An (H, W, 3) uint8 image on the back end, as means of blocks if a side is over `max_side`."""
    images, (height, width) = Stack.of([image]), image.shape[:2]
    rows, columns = block = _block_of((height, width), max_side)
    if block != (1, 1):
        frames = Frames([(height // rows, width // columns)])
        images = backend.painting.block_means(images, [block], frames)
    return images.pictures()[0]


def _block_of(shape: Shape, max_side: int) -> Shape:
    """The rows and columns that become one pixel."""
    factor = -(-max(shape) // max_side)
    return min(factor, shape[0]), min(factor, shape[1])
