"""Decode a JPEG with an ear for the decoder's warnings, which Pillow throws away."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_COLOUR_SPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xd8-\xfe])(..)", re.DOTALL)  # its marker and its length
_JFIF, _ICC_PROFILE, _START_OF_SCAN = 0xE0, 0xE2, 0xDA
_END = b"\xff\xd9"
_VIDEO = re.compile(rb"ftyp(?<=\0\0\0.ftyp)", re.DOTALL)  # after four bytes of length
_UNWRITTEN = 77  # any value: it shows whether a warning came before the last row

# libjpeg's warnings that it has made up a part of the picture.
_DAMAGE = ("Corrupt JPEG data", "Inconsistent progression")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_READ_AHEAD = 16  # bytes, at most, that it has fetched already and leaves out of that count


def checked_pixels(picture: "ImageFile") -> NDArray[np.uint8] | None:
    """What Pillow would decode of an open JPEG, at its drafted size; ValueError if it is corrupt.

    None for the few files that only Pillow can judge, such as those with an unusual subsampling.
    """
    file: Any = picture.fp
    file.seek(0)
    content = with_plain_header(file.read(), picture.info.get("progressive", False))
    width, height = picture.size
    pixels = np.empty((height, width, len(picture.getbands())), np.uint8)
    pixels[-1] = _UNWRITTEN
    least = (height, width) if picture.decoderconfig else (0, 0)  # `draft` sets it; 0 means whole
    try:
        simplejpeg.decode_jpeg(
            content,
            _COLOUR_SPACES[picture.mode],
            min_height=least[0],
            min_width=least[1],
            buffer=pixels,
            strict=True,
        )
    except (ValueError, KeyError) as warning:
        is_padded = _is_about_padding(str(warning), content)
        if str(warning).startswith(_DAMAGE) and not is_padded:
            raise
        if not is_padded or (pixels[-1] == _UNWRITTEN).all():
            return None
    if picture.mode == "CMYK":
        return ~pixels  # Adobe's programs store the inks inverted
    return pixels[..., 0] if picture.mode == "L" else pixels


def with_plain_header(content: bytes, is_progressive: bool) -> bytes:
    """Without the harmless slips of cameras, since the decoder stops at its first warning.

    Those are stray bytes between segments, an unknown JFIF version, a misnumbered profile, and
    a range of coefficients that only a progressive file has use for.
    """
    pieces: list[bytes | memoryview] = [content[:2]]
    position, marker = 2, 0
    while marker != _START_OF_SCAN and (found := _SEGMENT.search(content, position)):
        marker, position = found[1][0], found.start(2) + max(2, int.from_bytes(found[2]))
        segment = content[found.start() : position]
        if marker == _JFIF and segment[4:9] == b"JFIF\0":
            segment = segment[:9] + b"\1" + segment[10:]
        elif marker == _START_OF_SCAN and not is_progressive:
            segment = segment[:-3] + bytes([0, 63, 0])
        if marker != _ICC_PROFILE:
            pieces.append(segment)
    trailer = _start_of_trailer(content, position)
    return b"".join([*pieces, memoryview(content)[position:trailer], _END if trailer else b""])


def _start_of_trailer(content: bytes, scan: int) -> int | None:
    """Where a phone has appended a video or its own data, at times in place of the end marker."""
    if content.endswith(b"SEFT"):
        # Samsung's blocks are followed by a directory, which says how far before it each begins.
        directory = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
        entries = range(directory + 12, len(content) - 8, 12)
        if directory > scan and content.startswith(b"SEFH", directory):
            distances = (int.from_bytes(content[at + 4 : at + 8], "little") for at in entries)
            start = directory - max(distances, default=0)
            return start if start > scan else None
    video = None if content.endswith(_END) else _VIDEO.search(content, scan)
    return video.start() - 4 if video else None


def _is_about_padding(warning: str, content: bytes) -> bool:
    """Whether the decoder has only met the zeros that some cameras put before a marker.

    Other bytes are left over when damage has put the decoder out of step. More zeros than are
    left over mean that it took some for pixels.
    """
    if not (found := _LEFT_OVER.search(warning)):
        return False
    count, marker = int(found[1]), bytes.fromhex("ff" + found[2])
    if marker != _END and 2 * content.count(b"\0" + marker) > content.count(marker) > 2:
        return True  # most restart markers are padded, and the count may be a sum over several
    padding = bytes(count) + marker
    return padding in content and bytes(_READ_AHEAD) + padding not in content
