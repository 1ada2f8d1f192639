"""TIFFs as GDAL writes them for orthophotos."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

import gpufacade as gf
from gpufacade.io.photos import decoded
from tests.references import tifffile

PIXELS = np.random.default_rng(0).integers(1, 255, (40, 24, 3), np.uint8)
PIXELS[-1, 0] = 0, 9, 255  # a pixel is blank only if all its channels are
OPAQUE = np.tri(40, 24, dtype=bool)
SHOWN = np.where(OPAQUE[..., None], PIXELS, 255)
GREY = PIXELS[..., 1]


def nodata(value):
    return [(42113, "s", 0, str(value))]


def with_tag(path, tag, value):
    """Set a tag of one number, to a value for which tifffile would want a codec."""
    with tifffile.TiffFile(path) as file:
        offset = file.pages[0].tags[tag].valueoffset
    content = bytearray(path.read_bytes())
    struct.pack_into("<H", content, offset, value)
    return bytes(content)


@pytest.mark.parametrize(
    ("values", "blank", "tags"),
    [
        (PIXELS, 0, nodata(0)),
        (PIXELS, 255, nodata("255.0")),
        (PIXELS, (255, 0, 255), [(42112, "s", 0, '<Item name="NODATA_VALUES">255 0 255</Item>')]),
        (PIXELS * np.uint16(257), 65535, nodata(65535)),
        (GREY, 0, nodata(0)),
        (GREY * np.uint16(257), 1, nodata(1)),
        (GREY / np.float32(255), np.nan, nodata("nan")),
        (GREY / np.float32(255), -3.4e38, nodata(-3.4e38)),
    ],
)
def test_a_no_data_value_is_transparent(tmp_path, values, blank, tags):
    stored = values.copy()
    stored[~OPAQUE] = blank
    tifffile.imwrite(tmp_path / "a.tif", stored, extratags=tags, metadata=None)
    for photo in map(decoded, (tmp_path / "a.tif", Image.open(tmp_path / "a.tif"))):
        np.testing.assert_array_equal(photo.opaque, OPAQUE)
        np.testing.assert_array_equal(photo.image[..., 1], SHOWN[..., 1])


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_mask_among_the_pages_is_transparency(tmp_path, compression, orientation):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(PIXELS, compression=compression, extratags=[(274, "H", 1, orientation)])
        file.write(PIXELS[::2, ::2], subfiletype=1)
        file.write(OPAQUE, subfiletype=4, photometric="mask", compression=compression)
    expected = Image.fromarray(SHOWN)
    expected.getexif()[274] = orientation
    for photo in (tmp_path / "a.tif", (tmp_path / "a.tif").read_bytes()):
        np.testing.assert_array_equal(gf.read_image(photo), ImageOps.exif_transpose(expected))


def test_a_mask_beside_the_file_is_transparency_but_a_second_page_is_not(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(PIXELS)
        file.write(OPAQUE)
    assert decoded(tmp_path / "a.tif").opaque is None
    tifffile.imwrite(tmp_path / "a.tif.msk", OPAQUE * np.uint8(255))
    np.testing.assert_array_equal(gf.read_image(tmp_path / "a.tif"), SHOWN)


def write_webp_tiles(path, pixels, left_out=()):
    def tiles():
        for corner in ((x, y) for y in (0, 16, 32) for x in (0, 16)):
            file, (x, y) = io.BytesIO(), corner
            Image.fromarray(pixels).crop((x, y, x + 16, y + 16)).save(file, "WEBP", lossless=True)
            yield b"" if corner in left_out else file.getvalue()

    options = {"photometric": "rgb", "tile": (16, 16), "compression": "zlib"}
    tifffile.imwrite(path, tiles(), shape=pixels.shape, dtype=np.uint8, **options)
    return with_tag(path, 259, 50001)


def test_webp_tiles_are_read(tmp_path):
    np.testing.assert_array_equal(gf.read_image(write_webp_tiles(tmp_path / "a", PIXELS)), PIXELS)
    with_alpha = np.dstack([PIXELS, OPAQUE * np.uint8(255)])
    content = write_webp_tiles(tmp_path / "a", with_alpha, left_out=[(16, 0)])
    np.testing.assert_array_equal(gf.read_image(content), SHOWN)
    with pytest.raises(gf.PhotoError, match="damaged or truncated"):
        gf.read_image(content[:-50])


def test_a_sound_tiff_that_is_not_read_is_not_called_damaged(tmp_path):
    tifffile.imwrite(tmp_path / "a", PIXELS)
    for number, name in ((34887, "LERC"), (50002, "JPEG XL"), (9999, "number 9999")):
        with pytest.raises(gf.PhotoError, match=f"is not supported: its compression is {name}"):
            gf.read_image(with_tag(tmp_path / "a", 259, number))
    tiles = iter([PIXELS[:16, :16], None])
    tifffile.imwrite(tmp_path / "a", tiles, shape=(32, 16, 3), dtype=np.uint8, tile=(16, 16))
    with pytest.raises(gf.PhotoError, match="is not supported: it leaves out blank tiles"):
        gf.read_image(tmp_path / "a")
