"""A photo with its classes painted over it."""

from typing import Any

import numpy as np

from gpufacade import backend
from gpufacade.backend.arrays import (
    checked_image,
    checked_labels,
    in_kind,
    on_callers_device,
    to_numpy,
)
from gpufacade.backend.contract import Array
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
    rows, columns = _factors(photo.shape, max_side)
    photo = shrink(photo, max_side)
    centres = classes[rows // 2 :: rows, columns // 2 :: columns]
    palette = to_numpy(colours)
    if palette.shape[1:] != (3,) or palette.dtype.kind not in "ui" or (palette >> 8).any():
        raise InputError("colours must have shape (K, 3) and hold whole numbers from 0 to 255")
    if not -1 <= int(centres.min()) <= int(centres.max()) < len(palette):  # waits for the device
        raise InputError(f"class_map must hold indices of the {len(palette)} colours, or -1")
    classes = backend.device.upload(centres[: photo.shape[0], : photo.shape[1]])

    xp = backend.xp
    # `find_boundaries` would do, but importing it takes longer than labelling a photo.
    outline = xp.zeros(classes.shape, dtype=bool)
    outline[:-1] = classes[:-1] != classes[1:]
    outline[:, :-1] |= classes[:, :-1] != classes[:, 1:]

    # Over the photo's own colours, a yellow car tinted purple would look like a red wall.
    red, green, blue = (photo[..., channel].astype(np.uint16) for channel in range(3))
    half_grey = ((red + 2 * green + blue) >> 3).astype(np.uint8) * ~outline
    palette = np.vstack([(0, 0, 0), palette]).astype(np.uint8)
    half_and_full = backend.device.upload(np.stack([palette // 2, palette], axis=1).reshape(-1, 3))
    painted = xp.take(half_and_full, classes.astype(np.intp) * 2 + 2 + outline, axis=0)
    for channel in range(3):  # several times faster than broadcasting over the short axis
        painted[..., channel] += half_grey
    return in_kind(painted, image, class_map)


def shrink(image: Array, max_side: int) -> Array:
    """An (H, W, 3) uint8 image on the back end, as means of blocks if a side is over `max_side`."""
    rows, columns = _factors(image.shape, max_side)
    image = backend.device.upload(image)
    if rows == columns == 1:
        return image
    height, width = image.shape[0] // rows, image.shape[1] // columns
    # Unlike `transform.downscale_local_mean`, this loads quickly and stays in integers. Summing
    # whole rows is several times faster than summing blocks, so columns are summed as rows too.
    block_reduce, xp = backend.device.imaging("measure").block_reduce, backend.xp
    sums = block_reduce(image[: height * rows], (rows, 1, 1), func_kwargs={"dtype": np.uint32})
    sums = xp.ascontiguousarray(sums[:, : width * columns].transpose(1, 0, 2))
    sums = block_reduce(sums, (columns, 1, 1), func_kwargs={"dtype": np.uint32})
    means = ((sums + rows * columns // 2) // (rows * columns)).astype(np.uint8)
    return xp.ascontiguousarray(means.transpose(1, 0, 2))


def _factors(shape: tuple[int, ...], max_side: int) -> tuple[int, int]:
    factor = -(-max(shape[:2]) // max_side)
    return min(factor, shape[0]), min(factor, shape[1])
