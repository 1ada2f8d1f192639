"""Read a photo, however it comes: a path, bytes, a file object, a PIL image or an array."""

import io
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ImageFile import ImageFile

from gpufacade.backend import arrays, threads
from gpufacade.backend.contract import Array
from gpufacade.errors import InputError, PhotoError
from gpufacade.io import colour
from gpufacade.io.decoding import open_picture, reading, upright_shape
from gpufacade.io.exif import Shot, shot_of
from gpufacade.io.photosphere import LEAST_PANORAMA_ASPECT, Coverage, tagged_coverage
from gpufacade.io.xmp import xmp_of

log = logging.getLogger(__name__)

# A reduced photo keeps twice the model's scale, at which textures still look as they did in
# training, and a side long enough for its overlay.
_PIXELS_FOR_A_WORKING_PIXEL = 4
_LONGEST_SIDE_OVER = 960

_BYTES = bytes | bytearray
_SKIPPED = object()


class Encoded(NamedTuple):
    """A photo's file, not yet decoded."""

    path: Path  # if there is content, only a name for it in messages
    content: bytes | None = None


class Decoded(NamedTuple):
    """A photo's pixels, which may be fewer than the photo has."""

    image: Array  # (h, w, 3) uint8
    shape: tuple[int, int]  # the photo's own height and width
    reduction: int = 1  # the photo's pixels for each of the image's, along a side
    opaque: NDArray[np.bool_] | None = None  # (h, w), if the photo has transparency
    coverage: Coverage | None = None  # if its tags say that it is a panorama
    shot: Shot = Shot()

    @property
    def batch_shape(self) -> tuple[int, int]:
        """What it counts as in a model's batch. Its labels have the photo's own size, so a much
        reduced image counts as if it were only halved."""
        shrink = min(self.reduction, 2)
        return -(-self.shape[0] // shrink), -(-self.shape[1] // shrink)


def read_image(path: Any) -> NDArray[np.uint8]:
    """Read a JPEG, PNG, TIFF, WebP, AVIF, HEIC or BMP photo as a viewer shows it.

    Parameters
    ----------
    path : path, bytes, binary file object, PIL image or (H, W, 3) array
        The photo. Every function that takes a photo takes all of these.

    Returns
    -------
    (H, W, 3) uint8 array
        Upright by the EXIF tag, in sRGB, and white where the photo is transparent.

    Raises
    ------
    PhotoError
        If the file is missing, damaged or too large.

    Examples
    --------
    >>> import gpufacade as gf
    >>> from PIL import Image
    >>> Image.new("L", (4, 3), 200).save("grey.png")
    >>> gf.read_image("grey.png").shape
    (3, 4, 3)
    """
    return arrays.to_numpy(as_image(path))


def as_image(photo: Any) -> Array:
    """All of a photo's pixels: (H, W, 3) uint8. For an array that is a view, where the array is."""
    return decoded(photo).image


def decoded(photo: Any, working_pixels: int | None = None) -> Decoded:
    """A photo's pixels, for a model that will shrink it to that many, or else all of them.

    For a model, a large JPEG is decoded at a half, a quarter or an eighth of its size, which is
    much quicker.
    """
    photo = _file_or_pixels(photo)
    if isinstance(photo, Decoded):
        return photo
    with open_picture(*photo) as picture:
        return _decode(picture, working_pixels)


def _decode(picture: ImageFile, working_pixels: int | None) -> Decoded:
    shape = upright_shape(picture)
    reduction = _reduction(shape, working_pixels) if picture.format == "JPEG" else 1
    if reduction > 1:
        # Pillow takes the largest factor that leaves at least this size.
        picture.draft(None, (picture.width // reduction, picture.height // reduction))
    pixels, opaque = colour.shown(picture)
    return Decoded(pixels, shape, reduction, opaque, *_tags(picture, shape))


def _tags(picture: Image.Image, shape: tuple[int, int]) -> tuple[Coverage | None, Shot]:
    return tagged_coverage(xmp_of(picture), shape), shot_of(picture, shape)


def photo_shape(photo: Any) -> tuple[int, int]:
    """Height and width of the upright photo; of a file, from its header alone."""
    photo = _file_or_pixels(photo)
    if isinstance(photo, Decoded):
        return photo.shape
    with open_picture(*photo) as picture:
        return upright_shape(picture)


@arrays.on_callers_device  # or CuPy would copy it to the current device
def detached(photo: Any) -> Encoded | Decoded:
    """The photo in a form that lasts, even if the caller then closes its file or refills its
    buffer, as a video reader does for every frame."""
    found = _file_or_pixels(photo)
    return found if isinstance(found, Encoded) else found._replace(image=found.image.copy())


def read_ahead(photos: Iterable[Any], working_pixels: int | None = None) -> Iterator[Decoded]:
    """`decoded` for each photo, in order, with the files decoded ahead of their turn."""
    return threads.stream(
        partial(decoded, working_pixels=working_pixels), map(detached, several(photos))
    )


def read_ahead_or_skip(photos: Iterable[Any], working_pixels: int) -> Iterator[Decoded | None]:
    """`read_ahead`, which logs a bad photo and gives None in its place."""

    def tried(step: Callable[[Any], Any], entry: tuple[int, Any]) -> Any:
        place, photo = entry
        try:
            return None if photo is _SKIPPED else step(photo)
        except (PhotoError, InputError) as error:
            log.error("skipped photo %d, counted from 0: %s", place, error)
            return None

    lasting = (tried(detached, entry) or _SKIPPED for entry in enumerate(several(photos)))
    decode = partial(decoded, working_pixels=working_pixels)
    return threads.stream(partial(tried, decode), enumerate(lasting))


def several(photos: Iterable[Any]) -> Iterable[Any]:
    """Refuse a single photo, which Python would go through by character, byte or line."""
    is_one = isinstance(photos, str | os.PathLike | _BYTES | io.IOBase)
    if is_one or not isinstance(photos, Iterable):
        raise InputError(f"expected a list of photos, not {photos!r:.60}: put a single one in [ ]")
    return photos


def _file_or_pixels(photo: Any) -> Encoded | Decoded:
    if isinstance(photo, Encoded | Decoded):
        return photo
    if isinstance(photo, str | os.PathLike):
        return Encoded(Path(photo))
    if isinstance(photo, _BYTES):
        return Encoded(Path("<bytes>"), bytes(photo))
    if isinstance(photo, Image.Image):
        arrays.check_size(photo.size[::-1], "image")
        with reading(Path(getattr(photo, "filename", None) or "<PIL image>")):
            pixels, opaque = colour.shown_in_memory(photo)
        shape = len(pixels), pixels.shape[1]
        return Decoded(pixels, shape, 1, opaque, *_tags(photo, shape))
    if hasattr(photo, "read"):
        name = Path(str(getattr(photo, "name", None) or "<file object>"))
        if isinstance(photo, io.TextIOBase) or getattr(photo, "closed", False):
            raise InputError(f"{name} must be open for reading bytes, as with mode 'rb'")
        with reading(name):
            # Uploads and buffers that were just written often stand at their end.
            if getattr(photo, "seekable", bool)():
                photo.seek(0)
            return Encoded(name, photo.read())
    image = arrays.checked_image(photo)
    return Decoded(image, image.shape[:2])


def _reduction(shape: tuple[int, int], working_pixels: int | None) -> int:
    # A photo that may be a strip or a panorama is looked at a part at a time.
    is_wide = max(shape) >= LEAST_PANORAMA_ASPECT * min(shape)
    seen_at_once = min(shape) ** 2 if is_wide else shape[0] * shape[1]
    for factor in (8, 4, 2) if working_pixels else ():
        least_pixels = _PIXELS_FOR_A_WORKING_PIXEL * (working_pixels or 0) * factor**2
        is_long = max(shape) > _LONGEST_SIDE_OVER * factor and min(shape) >= factor
        if is_long and seen_at_once >= least_pixels:
            return factor
    return 1
