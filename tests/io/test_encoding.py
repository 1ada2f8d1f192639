import io

import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.io.encoding import bare_mask, bare_photo, palette_png_of
from tests.geotags import exif_of

SECRET = b"12 Invented Street"
PHOTO = Image.fromarray(draw_facade(0, (48, 64))[0])


def saved(picture=PHOTO, kind="JPEG", **options):
    content = io.BytesIO()
    picture.save(content, kind, **options)
    return content.getvalue()


def segment(marker):
    return bytes([0xFF, marker, 0, len(SECRET) + 2]) + SECRET


@pytest.fixture
def bare(tmp_path):
    def copied(content):
        (tmp_path / "photo").write_bytes(content)
        return bare_photo(tmp_path / "photo")

    return copied


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_jpeg_keeps_its_compressed_pixels_and_nothing_else(bare, mode, options):
    plain = saved(PHOTO.convert(mode), **options)
    last_scan = plain.rindex(b"\xff\xda")
    for telling in (
        saved(PHOTO.convert(mode), exif=exif_of(), comment=SECRET, xmp=SECRET, **options),
        plain[:2] + b"".join(map(segment, range(0xE1, 0xF0))) + SECRET + plain[2:],
        plain[:last_scan] + segment(0xFE) + plain[last_scan:],
        plain[:-2] + segment(0xE1) + plain[-2:],
        plain + saved(exif=exif_of()),
        plain + b"\0\0\0\x18ftypmp42" + SECRET,
        plain[:-2] + b"\0\0\0\x18ftypmp42" + SECRET,
    ):
        assert bare(telling) == (".jpg", plain)


def turned():
    exif = Image.Exif()
    exif[274] = 6
    return saved(exif=exif, comment=SECRET)


def in_other_colours():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"gXYZ", b"rXYZ").replace(b"....", b"gXYZ")
    return saved(icc_profile=swapped.replace(*(it.encode("utf-16-be") for it in ("sRGB", "swap"))))


@pytest.mark.parametrize(
    "content",
    [
        turned(),
        in_other_colours(),
        saved(PHOTO.convert("CMYK"), comment=SECRET),
        saved(keep_rgb=True, comment=SECRET),
        saved(kind="WEBP", exif=exif_of()),
    ],
    ids=["turned", "profile", "cmyk", "rgb", "webp"],
)
def test_any_other_lossy_photo_is_saved_upright_and_in_srgb(bare, content):
    suffix, copy = bare(content)
    picture = Image.open(io.BytesIO(copy))
    assert (suffix, picture.mode, list(picture.app)) == (".jpg", "RGB", ["APP0"])
    assert abs(np.asarray(picture, int) - gf.read_image(content)).mean() < 5
    assert SECRET not in copy


def test_a_lossless_photo_keeps_its_pixels_and_its_transparency(bare):
    texts, cut_out = PngImagePlugin.PngInfo(), PHOTO.convert("RGBA")
    texts.add_text("Where", SECRET.decode())
    cut_out.paste((1, 2, 3, 0), (0, 0, 9, 9))
    for content, mode in (
        (saved(kind="PNG", pnginfo=texts, exif=exif_of()) + SECRET, "RGB"),
        (saved(kind="TIFF", description=SECRET.decode()), "RGB"),
        (saved(cut_out, "PNG"), "RGBA"),
    ):
        suffix, copy = bare(content)
        picture = Image.open(io.BytesIO(copy))
        assert (suffix, picture.mode, picture.info, SECRET in copy) == (".png", mode, {}, False)
        np.testing.assert_array_equal(gf.read_image(copy), gf.read_image(content))


def test_a_mask_keeps_its_values_and_palette(tmp_path):
    mask = PHOTO.quantize(5)
    mask.save(tmp_path / "mask.png", exif=exif_of(), icc_profile=SECRET)
    copy = Image.open(io.BytesIO(bare_mask(tmp_path / "mask.png")))
    assert copy.info == {} and copy.getpalette()[:15] == mask.getpalette()[:15]
    np.testing.assert_array_equal(copy, mask)


@pytest.mark.parametrize("shape", [(1, 1), (3, 70_000), (257, 129)])
def test_labels_are_a_png_that_other_programs_read(shape):
    random = np.random.default_rng(0)
    labels = random.integers(0, 11, shape, np.uint8)[::-1]
    palette = random.integers(0, 256, (11, 3), np.uint8)
    content = palette_png_of(labels, palette)
    Image.open(io.BytesIO(content)).verify()
    picture = Image.open(io.BytesIO(content))
    assert picture.mode == "P" and np.array_equal(picture, labels)
    assert np.array_equal(picture.convert("RGB"), palette[labels])
