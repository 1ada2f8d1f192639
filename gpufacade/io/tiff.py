"""What Pillow leaves out of TIFF, much of which GDAL writes for orthophotos: WebP tiles, and
blank areas that a mask or a no-data value marks."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import COMPRESSION_INFO, TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

_GDAL_METADATA, _GDAL_NODATA = 42112, 42113
_WEBP = 50001
_COMPRESSIONS = {34712: "JPEG 2000", 34887: "LERC", 50002: "JPEG XL", 52546: "JPEG XL"}
_OVERVIEW, _MASK = 1, 4  # the bits of a page's NewSubfileType
_BLACK_IS_ZERO = 1


class TiffFile(TiffImageFile):
    """Pillow's reader, which also opens masks, and tells a sound file that it cannot read from
    a damaged one."""

    def _setup(self) -> None:
        tags = self.tag_v2
        if (compression := tags.get(Tag.Compression, 1)) not in COMPRESSION_INFO:
            name = _COMPRESSIONS.get(compression, f"number {compression}")
            raise NotImplementedError(f"its compression is {name}; save it with Deflate or JPEG")
        if tags.get(Tag.NewSubfileType, 0) & _MASK:
            tags[Tag.PhotometricInterpretation] = _BLACK_IS_ZERO
        try:
            super()._setup()
        except SyntaxError as error:
            if str(error) == "unknown pixel mode":  # such as colour floats
                raise NotImplementedError("save it as grey or RGB with 8 or 16 bits") from error
            raise

    def load_prepare(self) -> None:
        tags = self.tag_v2
        if self.tile:
            # Pillow's own reader takes each byte of such planes for a pixel.
            is_planar = tags.get(Tag.PlanarConfiguration) == 2 and len(self.getbands()) > 1
            if is_planar and tags[Tag.BitsPerSample][0] > 8 and self.tile[0][0] == "raw":
                raise NotImplementedError("its 16-bit channels lie apart; save them interleaved")
            if any(piece == (0, 0) for piece in _pieces(tags)):
                raise NotImplementedError("it leaves out blank tiles; save it without SPARSE_OK")
            # Left to find its own memory, Pillow would apply its size limit once more.
            self.im = Image.new(self.mode, _stored_size(tags), None).im
        super().load_prepare()

    def load(self) -> Any:
        if self.tile and self.tag_v2.get(Tag.Compression) == _WEBP:
            self.im, self.tile = _joined_webp_pieces(self).im, []
            self.load_end()
        return super().load()


def _stored_size(tags: Mapping[int, Any]) -> tuple[int, int]:
    return tags[Tag.ImageWidth], tags[Tag.ImageLength]


def _pieces(tags: Mapping[int, Any]) -> list[tuple[int, int]]:
    """The start and the length in the file of each tile or strip, row by row."""
    starts = tags.get(Tag.TileOffsets) or tags.get(Tag.StripOffsets, ())
    lengths = tags.get(Tag.TileByteCounts) or tags.get(Tag.StripByteCounts, ())
    return list(zip(starts, lengths, strict=False))


def _joined_webp_pieces(picture: Any) -> Image.Image:
    """Each piece is a WebP file of its own."""
    tags = picture.tag_v2
    width, height = _stored_size(tags)
    piece_width = tags.get(Tag.TileWidth, width)
    piece_height = tags.get(Tag.TileLength) or tags.get(Tag.RowsPerStrip, height)
    corners = ((x, y) for y in range(0, height, piece_height) for x in range(0, width, piece_width))
    whole = Image.new(picture.mode, (width, height))
    for corner, (start, length) in zip(corners, _pieces(tags), strict=True):
        if length:  # GDAL may leave out blank ones
            picture.fp.seek(start)
            whole.paste(WebPImageFile(io.BytesIO(picture.fp.read(length))), corner)
    return whole


def stored_mask(picture: Any) -> NDArray[np.bool_] | None:
    """Which pixels of an open TIFF are not blank, by a mask in it or in `NAME.tif.msk` beside it.

    Call it before the picture is decoded, which forgets the orientation.
    """
    mask: Image.Image | None = _mask_page(picture.fp)
    beside = f"{picture.fp.name}.msk" if hasattr(picture.fp, "name") else ""
    if mask is None and os.path.isfile(beside):  # noqa: PTH113
        mask = TiffFile(io.BytesIO(Path(beside).read_bytes()))
    if mask is None or mask.size != _stored_size(picture.tag_v2):
        return None
    mask = mask.convert("L")
    mask.getexif()[Tag.Orientation] = picture.tag_v2.get(Tag.Orientation, 1)
    return np.asarray(ImageOps.exif_transpose(mask)) > 0


def _mask_page(file: IO[bytes]) -> Image.Image | None:
    """It follows the picture, perhaps after smaller copies of that."""
    file.seek(0)
    pages = TiffFile(file)
    while True:
        try:
            pages.seek(pages.tell() + 1)
        except (EOFError, NotImplementedError, OSError, SyntaxError, TypeError, ValueError):
            return None  # no more pages, or none that can be read
        kind = pages.tag_v2.get(Tag.NewSubfileType, 0) & (_OVERVIEW | _MASK)
        if not kind & _OVERVIEW:
            return pages if kind else None


def has_data(image: Image.Image, tags: Mapping[int, Any]) -> NDArray[np.bool_] | None:
    """Which pixels differ from GDAL's no-data value in any channel, if the tags give one."""
    listed = re.search(r'name="NODATA_VALUES"[^>]*>([^<]*)', str(tags.get(_GDAL_METADATA, "")))
    try:
        blank = np.array(str(listed[1] if listed else tags.get(_GDAL_NODATA, "")).split(), float)
    except ValueError:
        return None
    if not blank.size:
        return None
    channels = sum(band != "X" for band in image.getbands())
    values = np.atleast_3d(np.asarray(image))[..., :channels]
    if values.dtype == np.uint8 and tags.get(Tag.BitsPerSample, (8,))[0] == 16:
        blank //= 256  # Pillow keeps the high bytes of colours
    if values.dtype.kind == "f":
        blank = blank.astype(values.dtype)
    return np.asarray(((values != blank[:channels]) & ~np.isnan(values)).any(axis=2))
