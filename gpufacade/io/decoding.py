"""Open picture files by their content, within the size limit and without Pillow's globals."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from gpufacade.errors import GpuFacadeError, PhotoError
from gpufacade.io.size_limit import check_size, own_size_limit

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

HEADER_BYTES = 32

_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_CAUSES = {"DecompressionBombError": "too large", "NotImplementedError": "not supported"}
_END_MARKS = {"JPEG": b"\xff\xd9", "PNG": b"IEND"}
_MOST_PADDING = 1 << 14  # zeros at the end of a format that has no such mark
BITS_TAG, _ORIENTATION_TAG = 258, 274
# Each EXIF orientation's value of PIL.Image.Transpose.
_TURNS = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}


def format_of(header: bytes) -> str | None:
    """The format that a file's first bytes announce, as Pillow's plugins spell it."""
    if header.startswith(b"\xff\xd8\xff"):
        return "Jpeg"
    if header.startswith(b"\x89PNG\r\n\x1a\n"):
        return "Png"
    if header.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "Tiff"
    if header.startswith(b"RIFF") and header[8:12] == b"WEBP":
        return "WebP"
    if header[4:8] == b"ftyp" and (b"avif" in header or b"avis" in header):  # among its brands
        return "Avif"
    if header[4:8] == b"ftyp" and header[8:12] in _HEIF_BRANDS:
        return "Heif"
    if header.startswith(b"BM") and header[6:10] == bytes(4):
        return "Bmp"
    return None


@contextmanager
def open_picture(path: Path, content: bytes | None = None) -> Iterator["ImageFile"]:
    """Yield a picture whose header alone is read; whatever fails in the block is a PhotoError.

    `content` is the picture's file where `path` only embeds it.
    """
    with (
        reading(path),
        own_size_limit(path),
        path.open("rb") if content is None else io.BytesIO(content) as file,
    ):
        picture = _identify(file, path)
        check_size(path, picture.size)
        yield picture


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever fails in the block is a PhotoError that names the photo."""
    try:
        yield
    except (GpuFacadeError, MemoryError):
        raise
    except Exception as error:  # decoders raise errors of every type on damaged files
        if isinstance(error, OSError) and error.strerror:
            raise PhotoError(f"{path} cannot be read: {error.strerror}") from error
        cause = _CAUSES.get(type(error).__name__, "damaged or truncated")
        raise PhotoError(f"{path} is {cause}: {error}") from error


def _identify(file: IO[bytes], path: Path) -> "ImageFile":
    header = file.read(HEADER_BYTES)
    file.seek(0)
    if not header:
        raise PhotoError(f"{path} is empty")
    kind = format_of(header)
    if kind is None:
        raise PhotoError(f"{path} is not a JPEG, PNG, TIFF, WebP, AVIF, HEIC or BMP picture")
    if kind == "Tiff":
        from gpufacade.io.tiff import TiffFile

        return TiffFile(file)
    # Not Image.open, which the host program may have taught other formats.
    try:
        plugin = import_module("pillow_heif" if kind == "Heif" else f"PIL.{kind}ImagePlugin")
    except ImportError as error:
        raise PhotoError(
            f"{path} is a HEIC photo, which needs pillow-heif: pip install 'gpufacade[heic]'"
        ) from error
    picture: ImageFile = getattr(plugin, f"{kind}ImageFile")(file)
    return picture


def orientation(picture: "Image") -> int:
    """The EXIF orientation that remains to be applied after decoding."""
    from PIL.Image import Image

    if picture.format != "TIFF":  # Pillow turns these itself
        with suppress(OSError, SyntaxError, ValueError, TypeError, struct.error):
            # The base class reads only the header. Like viewers, pass over damaged EXIF.
            return int(Image.getexif(picture).get(_ORIENTATION_TAG, 1))
    return 1


def upright_shape(picture: "ImageFile") -> tuple[int, int]:
    """Height and width as a viewer shows the picture."""
    width, height = picture.size
    return (width, height) if orientation(picture) in (5, 6, 7, 8) else (height, width)


def decode(picture: "ImageFile") -> "Image":
    """The pixels of an open picture, upright, in the file's own mode."""
    from PIL import Image

    if picture.format == "JPEG":
        pixels = jpeg_pixels(picture)
        stored = Image.frombuffer(picture.mode, picture.size, pixels, "raw", picture.mode, 0, 1)
        return upright(stored, orientation(picture))
    file: Any = picture.fp
    if picture.format not in ("TIFF", "BMP"):  # where zeros may be black pixels
        _check_end(file, str(picture.format))
    if picture.format == "HEIF":  # its plugin, too, can be told to pass over damage
        file.seek(0)
        image: Image.Image = import_module("pillow_heif").open_heif(file).to_pillow()
        return image
    tag = orientation(picture)
    with _refusing_the_end(picture):
        picture.load()
    return upright(picture, tag)


def jpeg_pixels(picture: "ImageFile") -> "NDArray[np.uint8]":
    """The pixels of an open JPEG as they are stored, in the file's own mode."""
    import numpy as np

    from gpufacade.io.jpeg import checked_pixels

    file: Any = picture.fp
    _check_end(file, "JPEG")
    if (pixels := checked_pixels(picture)) is not None:
        return pixels
    with _refusing_the_end(picture):
        picture.load()
    return np.array(picture)


def upright(image: "Image", tag: int) -> "Image":
    """Turned as that EXIF orientation says."""
    from PIL.Image import Transpose

    return image.transpose(Transpose(_TURNS[tag])) if tag in _TURNS else image


def _check_end(file: IO[bytes], kind: str) -> None:
    """A broken-off copy often ends in zeros, which a decoder would take for pixels."""
    start, size = file.tell(), file.seek(0, io.SEEK_END)
    length = 4 if kind in _END_MARKS else _MOST_PADDING
    file.seek(max(0, size - length))
    is_cut = file.read() == bytes(length)
    if is_cut and kind in _END_MARKS:
        file.seek(start)
        is_cut = _END_MARKS[kind] not in file.read()
    if is_cut:
        raise EOFError("the file ends in zeros before the picture does")
    file.seek(start)


@contextmanager
def _refusing_the_end(picture: Any) -> Iterator[None]:
    """Fail at a file's early end, even where the host program has Pillow pad it with grey."""
    file = picture.fp
    start, end = file.tell(), file.seek(0, io.SEEK_END)
    file.seek(start)

    def read(size: int = -1) -> bytes:
        data: bytes = type(file).read(file, size)
        if size >= 0 and not data and file.tell() >= end and picture.tile:
            raise EOFError("the file ends before the picture does")
        return data

    file.read = read
    try:
        yield
    finally:
        del file.read
