"""Encode pictures that hold pixels and nothing else: no tag, comment, profile or second picture."""

import io
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpufacade.errors import PhotoError
from gpufacade.io.decoding import decode, open_picture
from gpufacade.io.photos import decoded

_LOSSLESS = ("PNG", "TIFF", "BMP")
_COPY_QUALITY = 95

_PNG_START = b"\x89PNG\r\n\x1a\n"
_EIGHT_BIT_PALETTE = bytes([8, 3, 0, 0, 0])  # depth, colour type, compression, filters, interlace

# The start of a JPEG, and a JFIF header that says only that its pixels are square.
_JPEG_START = b"\xff\xd8\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # but for those that belong within a scan
_SCAN, _END = b"\xff\xda", b"\xff\xd9"
# The only segments that are copied: the frame's size, the tables for decoding, and the scans.
_PICTURE_MARKERS = {bytes([0xFF, code]) for code in (0xC0, 0xC1, 0xC2, 0xC4, 0xDA, 0xDB, 0xDD)}


def jpeg_of(image: NDArray[np.uint8], quality: int = 88, subsampling: str = "420") -> bytes:
    """Pillow's encoder would hold the GIL, and with it the thread that feeds a GPU."""
    import simplejpeg

    return bytes(simplejpeg.encode_jpeg(image, quality, colorsubsampling=subsampling))


def palette_png_of(indices: NDArray[np.uint8], palette: NDArray[np.uint8]) -> bytes:
    """Pillow tries filters on every row, and takes five times as long on a large photo's labels."""
    from zlib_ng import zlib_ng

    def chunk(kind: bytes, content: bytes) -> bytes:
        checksum = zlib_ng.crc32(kind + content)
        return len(content).to_bytes(4) + kind + content + checksum.to_bytes(4)

    height, width = indices.shape
    rows = np.zeros((height, 1 + width), np.uint8)  # each starts with its filter: none
    rows[:, 1:] = indices
    # Runs suit labels, and involve no hashing, which might differ between processors.
    packer = zlib_ng.compressobj(1, strategy=zlib_ng.Z_RLE)
    chunks = (
        chunk(b"IHDR", width.to_bytes(4) + height.to_bytes(4) + _EIGHT_BIT_PALETTE),
        chunk(b"PLTE", palette.tobytes().ljust(3 * 256, b"\0")),
        chunk(b"IDAT", packer.compress(rows.data) + packer.flush()),
        chunk(b"IEND", b""),
    )
    return _PNG_START + b"".join(chunks)


def bare_mask(path: Path) -> bytes:
    """A PNG with a mask's values, palette and transparency."""
    with open_picture(path) as opened:
        picture = decode(opened).copy()
    picture.info = {key: value for key, value in picture.info.items() if key == "transparency"}
    return _png_of(picture)


def bare_photo(path: Path) -> tuple[str, bytes]:
    """The suffix and the content of a file that shows the photo upright and in sRGB.

    Only a lossy photo that must be turned, converted or taken out of another format than JPEG is
    compressed again. A pixel that is more than half transparent becomes wholly so.
    """
    with open_picture(path) as picture:
        kind = picture.format
    image, _, _, opaque, *_ = decoded(path)
    if opaque is not None and not opaque.all():
        return ".png", _png_of(Image.fromarray(np.dstack([image, opaque * np.uint8(255)])))
    if kind in _LOSSLESS:
        return ".png", _png_of(Image.fromarray(image))
    if kind == "JPEG" and _shows(copy := _picture_segments(path.read_bytes()), image):
        return ".jpg", copy
    return ".jpg", jpeg_of(image, _COPY_QUALITY, "444")


def _png_of(picture: Image.Image) -> bytes:
    content = io.BytesIO()
    picture.save(content, "PNG", bits=8, compress_level=1)
    return content.getvalue()


def _picture_segments(content: bytes) -> bytes:
    """A JPEG's compressed pixels as they are, up to the end of its first picture."""
    from gpufacade.io.jpeg import with_plain_header

    content = with_plain_header(content, is_progressive=True)
    pieces, position, marker = [_JPEG_START], 2, b""
    while marker != _END and (found := _MARKER.search(content, position)):
        if marker == _SCAN:
            pieces.append(content[position : found.start()])
        marker, start = found[0], found.end()
        position = start + int.from_bytes(content[start : start + 2])
        if marker in _PICTURE_MARKERS:
            pieces.append(content[found.start() : position])
    return b"".join([*pieces, _END])


def _shows(jpeg: bytes, image: NDArray[np.uint8]) -> bool:
    """Whether a grey or RGB JPEG has just these pixels, and no bytes that its decoder leaves."""
    from gpufacade.io.jpeg import checked_pixels

    with suppress(PhotoError), open_picture(Path(), jpeg) as picture:
        pixels = checked_pixels(picture) if picture.mode in ("L", "RGB") else None
        if pixels is not None and pixels.shape[:2] == image.shape[:2]:
            return bool((np.atleast_3d(pixels) == image).all())
    return False
