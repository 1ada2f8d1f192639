"""Read photos."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpufacade.errors import InputError
from gpufacade.io.decoding import open_picture, upright_shape
from gpufacade.io.files import PathLike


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


def photo_shape(path: Path, content: bytes | None = None) -> tuple[int, int]:
    """Height and width of the upright photo, from its header alone."""
    with open_picture(path, content) as picture:
        return upright_shape(picture)
