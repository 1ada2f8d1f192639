"""Read photos."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.contract import Array
from gpufacade.errors import InputError
from gpufacade.io.decoding import open_picture, upright_shape
from gpufacade.io.files import PathLike

# A reduced photo keeps twice the model's scale, at which textures still look as they did in
# training, and a side long enough for its overlay.
_PIXELS_FOR_A_WORKING_PIXEL = 4
_LONGEST_SIDE_OVER = 960


class Decoded(NamedTuple):
    """A photo's pixels, which may be fewer than the photo has."""

    image: Array  # (h, w, 3) uint8
    shape: tuple[int, int]  # the photo's own height and width
    reduction: int  # the photo's pixels for each of the image's, along a side

    @classmethod
    def whole(cls, image: Array) -> "Decoded":
        return cls(image, image.shape[:2], 1)


def read_image(path: PathLike) -> NDArray[np.uint8]:
    """Read a JPEG, PNG, TIFF, WebP, HEIC or BMP photo as (H, W, 3) uint8, as a viewer shows it.

    The result is upright, in sRGB, and white where the photo is transparent. A missing, damaged
    or oversized file raises `PhotoError`.

    >>> import gpufacade as gf
    >>> from PIL import Image
    >>> Image.new("L", (4, 3), 200).save("grey.png")
    >>> gf.read_image("grey.png").shape
    (3, 4, 3)
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file's path, not {type(path).__name__}")
    return read_photo(Path(path))


def read_photo(path: Path, content: bytes | None = None) -> NDArray[np.uint8]:
    """`read_image`, also for a photo whose `content` is embedded in the file at `path`."""
    from gpufacade.io.colour import shown

    with open_picture(path, content) as picture:
        return shown(picture)


def read_reduced(path: Path, working_pixels: int, content: bytes | None = None) -> Decoded:
    """`read_photo` for a model that will shrink the photo to that many pixels.

    A large JPEG is decoded at a half, a quarter or an eighth of its size, which is much quicker.
    """
    from gpufacade.io.colour import shown

    with open_picture(path, content) as picture:
        height, width = shape = upright_shape(picture)
        reduction = 1
        for factor in (2, 4, 8) if picture.format == "JPEG" else ():
            is_fine = height * width >= _PIXELS_FOR_A_WORKING_PIXEL * working_pixels * factor**2
            if is_fine and max(shape) > _LONGEST_SIDE_OVER * factor and min(shape) >= factor:
                reduction = factor
        if reduction > 1:
            # Pillow takes the largest factor that leaves at least this size.
            picture.draft(None, (picture.width // reduction, picture.height // reduction))
        return Decoded(shown(picture), shape, reduction)


def photo_shape(path: Path, content: bytes | None = None) -> tuple[int, int]:
    """Height and width of the upright photo, from its header alone."""
    with open_picture(path, content) as picture:
        return upright_shape(picture)
