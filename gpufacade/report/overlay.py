"""A photo with its classes painted over it."""

from collections.abc import Callable
from typing import Any

from gpufacade import backend
from gpufacade.backend.arrays import (
    checked_labels,
    in_kind,
    on_callers_device,
    to_numpy,
)
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Frames, Shape, Stack
from gpufacade.errors import InputError
from gpufacade.facades.overlays import SCREEN_SIDE, block_of, overlays
from gpufacade.io.photos import as_image


@on_callers_device
def overlay(image: Any, class_map: Any, colours: Any, max_side: int = SCREEN_SIDE) -> Array:
    """A photo in grey, tinted by any class map and with the classes outlined, without a legend.

    Parameters
    ----------
    image : photo
        An (H, W, 3) array, a path, bytes, a file object or a PIL image.
    class_map : (H, W) integer array
        Indices into `colours`, and -1 for void, which is darkened.
    colours : (K, 3) array of whole numbers from 0 to 255
    max_side : int
        A photo with a longer side is shrunk by a whole factor.

    Returns
    -------
    (h, w, 3) uint8 array

    Examples
    --------
    >>> import numpy as np
    >>> grey = np.full((1, 3, 3), 100, np.uint8)
    >>> overlay(grey, [[0, 0, -1]], [(200, 0, 0)]).tolist()
    [[[150, 50, 50], [200, 0, 0], [50, 50, 50]]]
    """
    photo, classes = as_image(image), checked_labels(class_map, "class_map")
    if classes.shape != photo.shape[:2]:
        raise InputError(f"class_map has shape {classes.shape}, but the image {photo.shape[:2]}")
    palette = to_numpy(colours)
    if palette.shape[1:] != (3,) or palette.dtype.kind not in "ui" or (palette >> 8).any():
        raise InputError("colours must have shape (K, 3) and hold whole numbers from 0 to 255")
    if not -1 <= int(classes.min()) <= int(classes.max()) < len(palette):  # waits for the device
        raise InputError(f"class_map must hold indices of the {len(palette)} colours, or -1")
    [painted] = overlays(Stack.of([photo]), [1], Stack.of([classes]), palette, max_side).pictures()
    return in_kind(painted, image, class_map)


def shrink(image: Array, max_side: int) -> Array:
    """An (H, W, 3) uint8 image on the back end, as means of blocks if a side is over `max_side`."""
    return _shrunk(image, max_side, backend.painting.block_means)


def shrink_classes(class_map: Array, max_side: int) -> Array:
    """An (H, W) class map on the back end, at the size that `shrink` gives its photo."""
    return _shrunk(class_map, max_side, backend.painting.block_centres)


def _shrunk(
    picture: Array, max_side: int, reduce: Callable[[Stack, list[Shape], Frames], Stack]
) -> Array:
    stack, (height, width) = Stack.of([picture]), picture.shape[:2]
    rows, columns = block = block_of((height, width), max_side)
    if block != (1, 1):
        stack = reduce(stack, [block], Frames([(height // rows, width // columns)]))
    return stack.pictures()[0]
