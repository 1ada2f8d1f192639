"""The pictures that `predict` saves only for its page."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from gpufacade.backend.stacks import Frames, Stack
from gpufacade.facades.overlays import SCREEN_SIDE, block_of
from gpufacade.facades.result import FacadeResult

THUMBNAIL_SIDE = 280
WINDOW_COLOUR, DOOR_COLOUR = (0, 230, 255), (255, 220, 0)
_TINT = 90  # of 255


def thumbnail(image: NDArray[np.uint8], result: FacadeResult) -> NDArray[np.uint8]:
    """A photo's decoded image, shrunk, with its windows and doors marked."""
    scale = min(THUMBNAIL_SIDE / max(image.shape[:2]), 1)
    shape = [max(round(length * scale), 1) for length in image.shape[:2]]
    picture = Image.fromarray(_shrunk(image, shape))
    draw, scales = ImageDraw.Draw(picture, "RGBA"), np.divide(shape, result.classes.shape)
    for objects, colour in ((result.windows, WINDOW_COLOUR), (result.doors, DOOR_COLOUR)):
        for polygon in objects.polygons:
            points = (polygon * scales)[:, ::-1].ravel().tolist()
            draw.polygon(points + points[:2], (*colour, _TINT))
            draw.line(points + points[:2], colour)
    return np.array(picture)


def plain(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A photo's decoded image with nothing drawn on it, shrunk as its overlay is."""
    height, width, _ = image.shape
    rows, columns = block_of((height, width), SCREEN_SIDE)
    if rows == columns == 1:
        return np.ascontiguousarray(image)
    return _shrunk(image, (height // rows, width // columns))


def _shrunk(image: NDArray[np.uint8], shape: Sequence[int]) -> NDArray[np.uint8]:
    """By the CPU's loop on any back end, as a job's last step may not use a GPU. Pillow takes
    several times as long."""
    from gpufacade.backend.numpy import device, resize

    whole = Stack(Frames([image.shape]), device.upload(image).reshape(-1, 3))
    return np.asarray(resize.resample(whole, Frames([shape]), False, False).pictures()[0])
