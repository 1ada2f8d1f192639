import io
import re
import struct

import numpy as np
import pytest
import simplejpeg
from PIL import Image, JpegImagePlugin

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.io.photos import decoded

END = b"\xff\xd9"
KINDS = {"plain": {}, "progressive": {"progressive": True}, "restarts": {"restart_marker_rows": 1}}


def jpeg(mode="RGB", size=(320, 240), **options):
    file = io.BytesIO()
    facade = Image.fromarray(draw_facade(1, (240, 320))[0]).resize(size)
    facade.convert(mode).save(file, "JPEG", quality=90, **options)
    return file.getvalue()


def by_pillow(content, reduction=1):
    picture = Image.open(io.BytesIO(content))
    picture.draft(None, (picture.width // reduction, picture.height // reduction))
    return np.array(picture.convert("RGB"))


def without_range_of_coefficients(content):
    end = content.index(b"\xff\xda") + 14
    return content[: end - 3] + bytes(3) + content[end:]


ODDITIES = {
    "none": lambda content: content,
    "stray bytes": lambda content: content.replace(b"\xff\xdb", b"\0\1\2\xff\xdb", 1),
    "JFIF version": lambda content: content.replace(b"JFIF\0\1", b"JFIF\0\0"),
    "scan header": without_range_of_coefficients,
    "profile": lambda content: content.replace(
        b"\xff\xdb", b"\xff\xe2\0\x14ICC_PROFILE\0\0\0none\xff\xdb", 1
    ),
    "padding": lambda content: content[:-2] + bytes(500) + END,
    "trailer": lambda content: content + b"a video" + content[:900],
}
DAMAGE = {
    "zeros": lambda content, at: content[:at] + bytes(2048) + content[at + 2048 :],
    "gap": lambda content, at: content[:at] + content[at + 2048 :],
    "repeat": lambda content, at: content[:at] + content[at - 2048 :],
    "cut and closed": lambda content, at: content[:at] + END,
    "zeros to the end": lambda content, at: content[:at] + bytes(20 * len(content)) + END,
}


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        *(("RGB", options) for options in KINDS.values()),
        *(("RGB", {"subsampling": subsampling}) for subsampling in (0, 1)),
        ("RGB", {"keep_rgb": True}),
        ("L", {}),
        ("CMYK", {}),
    ],
)
@pytest.mark.parametrize(("size", "reduction"), [((3, 1), 1), ((321, 243), 1), ((3851, 99), 4)])
def test_a_sound_jpeg_has_pillows_pixels(mode, options, size, reduction):
    content = jpeg(mode, size, **options)
    np.testing.assert_array_equal(decoded(content, 100).image, by_pillow(content, reduction))


@pytest.mark.parametrize("oddity", ODDITIES.values(), ids=ODDITIES)
def test_harmless_oddities_pass_in_one_decoding(monkeypatch, oddity):
    def counted(*arguments, **options):
        calls.append(options)
        return decode_jpeg(*arguments, **options)

    calls, decode_jpeg, expected = [], simplejpeg.decode_jpeg, by_pillow(jpeg())
    monkeypatch.setattr(simplejpeg, "decode_jpeg", counted)
    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load", None)
    np.testing.assert_array_equal(gf.read_image(oddity(jpeg())), expected)
    assert len(calls) == 1


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("count", [1, 3, 12, 700])
def test_padding_before_markers_passes(options, count):
    content = jpeg(size=(320, 480), **options)
    padded = re.sub(rb"(?=\xff[\xd0-\xd7\xd9])", bytes(count), content)
    np.testing.assert_array_equal(gf.read_image(padded), by_pillow(content))


def test_an_unusual_subsampling_is_still_read():
    content = bytearray(jpeg(size=(24, 8), subsampling=0))
    frame = content.index(b"\xff\xc0")
    content[frame + 11] = 0x31  # three blocks of brightness for each of colour
    np.testing.assert_array_equal(gf.read_image(content), by_pillow(content))


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("size", [(640, 480), (2000, 300)], ids=["whole", "reduced"])
def test_a_corrupt_jpeg_is_refused(damage, options, size):
    content = jpeg(size=size, **options)
    with pytest.raises(gf.PhotoError, match="damaged or truncated"):
        decoded(damage(content, len(content) // 2), 100)


@pytest.mark.parametrize("oddity", ODDITIES.values(), ids=ODDITIES)
def test_an_oddity_hides_no_damage(oddity):
    content = jpeg()
    with pytest.raises(gf.PhotoError, match="Corrupt JPEG data"):
        gf.read_image(oddity(DAMAGE["gap"](content, len(content) // 2)))


def samsung_trailer(data):
    block = b"\0\0\xe0\x08" + struct.pack("<I", 6) + b"Motion" + data
    directory = b"SEFH" + struct.pack("<II4sII", 106, 1, block[:4], len(block), len(block))
    return block + directory + struct.pack("<I", len(directory)) + b"SEFT"


VIDEO = b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(30_000)
TRAILERS = {"Samsung's": samsung_trailer(VIDEO), "photo": samsung_trailer(jpeg()), "video": VIDEO}


@pytest.mark.parametrize("trailer", TRAILERS.values(), ids=TRAILERS)
@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_a_trailer_may_replace_the_end_marker_but_no_pixels(options, trailer):
    content = jpeg(**options)
    for whole in (content, content[:-2]):
        np.testing.assert_array_equal(gf.read_image(whole + trailer), by_pillow(content))
    with pytest.raises(gf.PhotoError, match="damaged or truncated"):
        gf.read_image(content[:-200] + trailer)
