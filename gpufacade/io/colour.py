"""Turn a picture of any mode into the sRGB pixels that a viewer shows."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ImageFile import ImageFile

from gpufacade.io import nclx
from gpufacade.io.decoding import BITS_TAG, decode, jpeg_pixels, orientation, upright

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_PHOTOMETRIC_TAG, _WHITE_IS_ZERO = 262, 0


class Shown(NamedTuple):
    pixels: NDArray[np.uint8]  # upright, in sRGB, with transparent parts over white
    opaque: NDArray[np.bool_] | None = None  # if the picture has transparency


def shown(picture: ImageFile) -> Shown:
    """Decode an open picture."""
    is_plain_jpeg = (picture.format, picture.mode) == ("JPEG", "RGB") and orientation(picture) == 1
    if is_plain_jpeg and not _to_srgb(_profile(picture), "RGB"):
        return Shown(jpeg_pixels(picture))  # which saves two copies
    _scale_colour_key(picture)
    if picture.format == "AVIF":
        picture.info["nclx_profile"] = nclx.in_avif(picture.fp)
    opaque = None
    if picture.format == "TIFF":
        from gpufacade.io.tiff import stored_mask

        opaque = stored_mask(picture)
    return _in_srgb(decode(picture), picture, opaque)


def shown_in_memory(picture: Image.Image) -> Shown:
    """`shown` for a caller's PIL image, which is loaded but not changed."""
    picture.load()
    return _in_srgb(upright(picture, orientation(picture)), picture)


def _in_srgb(
    image: Image.Image, picture: Image.Image, opaque: NDArray[np.bool_] | None = None
) -> Shown:
    """`picture` has the tags and the profile that belong to the image's pixels."""
    tags = getattr(picture, "tag_v2", {})
    if tags and opaque is None and not image.has_transparency_data:
        from gpufacade.io.tiff import has_data

        opaque = has_data(image, tags)
    alpha = None if opaque is None else Image.fromarray(opaque)
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if "transparency" in image.info:
            alpha = Image.fromarray(values != image.info["transparency"])
        image = Image.fromarray(
            _eight_bits(values if opaque is None else np.where(opaque, values, 0), tags)
        )
    elif image.has_transparency_data:
        alpha = image.convert("RGBA").getchannel("A")
        image = image.convert("RGBA").convert("L" if image.mode in ("1", "L", "LA") else "RGB")
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    if transform := _to_srgb(_profile(picture), image.mode):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is None:
        return Shown(np.array(image))
    image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    return Shown(np.array(image), np.asarray(alpha.convert("L")) >= 128)


def _scale_colour_key(picture: ImageFile) -> None:
    """Pillow scales a PNG's pixels to 8 bits, but not the colour that stands for transparent."""
    if picture.format != "PNG" or "transparency" not in picture.info:
        return
    key, stored = picture.info["transparency"], picture.tile[0][3]
    if stored == "RGB;16B":
        picture.info["transparency"] = tuple(value >> 8 for value in key)
    elif stored in ("L;2", "L;4") and key < 16:
        picture.info["transparency"] = key * (85 if stored == "L;2" else 17)


def _eight_bits(values: NDArray[Any], tags: Any) -> NDArray[np.uint8]:
    """Scale deep grey values, which Pillow's `convert` would clip."""
    if values.dtype.kind == "u":
        grey = values >> (tags.get(BITS_TAG, (16,))[0] - 8)
    elif values.dtype.kind == "f" and values.min() >= 0 and values.max() <= 1:
        grey = np.rint(values * 255)
    else:
        raise NotImplementedError(
            f"its {values.dtype} values have no set brightness; save it with 8 or 16 bits"
        )
    inverted = tags.get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO
    return np.asarray(255 - grey if inverted else grey, np.uint8)


def _profile(picture: Image.Image) -> bytes | None:
    """The ICC profile; without one, a HEIC or AVIF photo may name its colours by number."""
    profile, numbers = picture.info.get("icc_profile"), picture.info.get("nclx_profile")
    return nclx.icc_profile(numbers) if numbers and not profile else profile


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes | None, mode: str) -> "ImageCmsTransform | None":
    """None for sRGB itself, and for a profile that viewers too would find unusable."""
    if not profile:
        return None
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
