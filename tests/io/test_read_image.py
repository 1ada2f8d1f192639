import io
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageFile, ImageOps

import gpufacade as gf
from gpufacade.io.photos import decoded, photo_shape
from tests.datasets.builders import SHARED, photo
from tests.references import tifffile

pillow_heif = pytest.importorskip("pillow_heif")

FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "HEIF", "AVIF"]
ROWS, COLUMNS = np.mgrid[:48, :64]
SMOOTH = np.dstack([4 * ROWS, 3 * COLUMNS, ROWS + COLUMNS]).astype(np.uint8)


def save(path, image, kind, **options):
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(path, quality=95, **options)
    else:
        image.save(path, kind, **options)
    return path


def error_of(found, expected):
    assert found.shape == expected.shape
    return np.abs(found.astype(int) - expected).mean()


def png(width, height, depth, colour_type, rows, **chunks):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    content = b"\x89PNG\r\n\x1a\n"
    for name, body in {"IHDR": header, **chunks, "IDAT": data, "IEND": b""}.items():
        chunk = name.encode() + body
        content += struct.pack(">I", len(body)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return content


@pytest.mark.parametrize("kind", FORMATS)
def test_formats_are_told_by_content(tmp_path, kind):
    image = gf.read_image(save(tmp_path / "Façade 東.JPG", Image.fromarray(SMOOTH), kind))
    assert image.dtype == np.uint8 and image.flags.c_contiguous and image.flags.writeable
    assert error_of(image, SMOOTH) <= (0 if kind in ("PNG", "TIFF", "BMP") else 2)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied_once(tmp_path, kind, orientation):
    stored = Image.fromarray(SMOOTH)
    exif = stored.getexif()
    exif[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(stored))
    path = save(tmp_path / "a", Image.fromarray(SMOOTH), kind, exif=exif.tobytes())
    assert error_of(gf.read_image(path), upright) < 2
    assert photo_shape(path) == upright.shape[:2]


def test_damaged_exif_is_passed_over(tmp_path):
    path = save(tmp_path / "a", Image.fromarray(SMOOTH), "PNG", exif=b"Exif\0\0nonsense")
    np.testing.assert_array_equal(gf.read_image(path), SMOOTH)


@pytest.mark.parametrize(
    ("mode", "value", "kind", "shown"),
    [
        ("1", 1, "PNG", (255, 255, 255)),
        ("L", 90, "PNG", (90, 90, 90)),
        ("I;16", 90 * 257, "PNG", (90, 90, 90)),
        ("I;16", 90 * 257, "TIFF", (90, 90, 90)),
        ("I;16B", 90 * 257, "TIFF", (90, 90, 90)),
        ("F", 0.2, "TIFF", (51, 51, 51)),
        ("P", (10, 20, 30), "PNG", (10, 20, 30)),
        ("CMYK", (255, 0, 0, 0), "JPEG", (0, 255, 255)),
        ("CMYK", (0, 255, 0, 51), "TIFF", (204, 0, 204)),
        ("RGBA", (10, 20, 30, 0), "PNG", (255, 255, 255)),
        ("RGBA", (0, 255, 0, 51), "PNG", (204, 255, 204)),
        ("RGBA", (10, 20, 30, 0), "AVIF", (255, 255, 255)),
        ("LA", (0, 51), "PNG", (204, 204, 204)),
    ],
)
def test_every_mode_gives_what_a_viewer_shows(tmp_path, mode, value, kind, shown):
    path = save(tmp_path / "a", Image.new(mode, (3, 2), value), kind)
    np.testing.assert_array_equal(gf.read_image(path), np.full((2, 3, 3), shown))


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "key", "second"),
    [
        (4, 0, b"\x35", b"\0\3", 85),
        (8, 0, b"\3\5", b"\0\3", 5),
        (16, 0, b"\3\1\5\5", b"\3\1", 5),
        (8, 2, b"\3\3\3\5\5\5", b"\0\3" * 3, 5),
        (16, 2, b"\3\1" * 3 + b"\5\5" * 3, b"\3\1" * 3, 5),
    ],
)
def test_a_colour_key_is_transparent_at_any_depth(tmp_path, depth, colour_type, row, key, second):
    (tmp_path / "a").write_bytes(png(2, 1, depth, colour_type, [row], tRNS=key))
    assert gf.read_image(tmp_path / "a").tolist() == [[[255] * 3, [second] * 3]]


def test_a_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    for profile, shown in [(srgb, SMOOTH), (b"damaged", SMOOTH), (swapped, SMOOTH[..., ::-1])]:
        path = save(tmp_path / "a", Image.fromarray(SMOOTH), "PNG", icc_profile=profile)
        assert error_of(gf.read_image(path), shown) < 0.5


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("host_pads", [False, True])
def test_a_truncated_photo_is_an_error(tmp_path, monkeypatch, kind, host_pads):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", host_pads)
    noise = Image.fromarray(gf.read_image(photo(tmp_path / "noise.png", (64, 64))))
    whole = save(tmp_path / "cut", noise, kind).read_bytes()
    for length in (20, len(whole) // 2, len(whole) * 9 // 10):
        (tmp_path / "cut").write_bytes(whole[:length])
        with pytest.raises(gf.PhotoError, match="cut is damaged or truncated"):
            gf.read_image(tmp_path / "cut")


def test_a_download_that_ends_in_zeros_is_an_error(tmp_path):
    whole = photo(tmp_path / "a.jpg", (64, 64)).read_bytes()
    (tmp_path / "a.jpg").write_bytes(whole + bytes(100))
    assert gf.read_image(tmp_path / "a.jpg").shape == (64, 64, 3)
    (tmp_path / "a.jpg").write_bytes(whole[: len(whole) // 2] + bytes(20 * len(whole)))
    with pytest.raises(gf.PhotoError, match="truncated"):
        gf.read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"<html>404</html>", "is not a JPEG"), (None, "cannot be read: No such")],
)
def test_other_faults_are_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(gf.PhotoError, match=f"a.jpg {cause}"):
        gf.read_image(tmp_path / "a.jpg")


def test_values_of_no_set_brightness_are_refused(tmp_path):
    with pytest.raises(gf.PhotoError, match="8 or 16 bits"):
        gf.read_image(save(tmp_path / "a", Image.new("F", (2, 2), 900), "TIFF"))


@pytest.mark.parametrize("size", [(16385, 16384), (65537, 1)])
def test_too_large_a_photo_is_refused_by_its_header(tmp_path, size):
    (tmp_path / "a").write_bytes(png(*size, 8, 2, []))
    with pytest.raises(gf.PhotoError, match=f"is {size[0]}×{size[1]} pixels; the limits"):
        gf.read_image(tmp_path / "a")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_pillows_own_limit_neither_applies_nor_changes(tmp_path, monkeypatch, kind):
    path = save(tmp_path / "a", Image.fromarray(SMOOTH), kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert gf.read_image(path).shape == SMOOTH.shape
    assert Image.MAX_IMAGE_PIXELS == 10
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(save(tmp_path / "b", Image.fromarray(SMOOTH), "PNG").read_bytes()))


def test_heic_without_its_package_names_the_extra(tmp_path, monkeypatch):
    path = save(tmp_path / "a.heic", Image.fromarray(SMOOTH), "HEIF")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(gf.PhotoError, match=r"gpufacade\[heic\]"):
        gf.read_image(path)


def test_what_is_no_photo_is_named(tmp_path):
    (tmp_path / "a.txt").write_text("text")
    with pytest.raises(gf.PhotoError, match="<file object>"):
        gf.read_image(io.BytesIO())
    with pytest.raises(gf.PhotoError, match="<bytes>"):
        gf.read_image(b"no photo")
    with (tmp_path / "a.txt").open() as file, pytest.raises(gf.InputError, match="mode 'rb'"):
        gf.read_image(file)
    with pytest.raises(gf.InputError):
        gf.read_image(None)


@pytest.mark.real_data
def test_real_rotated_photos_agree():
    upright, *others = (
        gf.read_image(SHARED / f"image-formats/exif/Portrait_{n}.jpg") for n in (1, 0, 3, 6)
    )
    assert all(error_of(other, upright) < 3 for other in others)  # each shows its own number


@pytest.mark.real_data
def test_pngsuite():
    folder = SHARED / "image-formats/png"
    images = {path.stem: gf.read_image(path) for path in folder.glob("*.png")}
    assert len(images) == 39
    for name, image in images.items():
        if name.startswith("basi"):
            np.testing.assert_array_equal(image, images[name.replace("basi", "basn")])
        if name.startswith("tb"):
            assert image[0, 0].tolist() == [255, 255, 255], name
    assert 100 < images["basn0g16"].mean() < 170


def test_tiffs_that_pillow_misreads_are_refused_as_unsupported(tmp_path):
    pixels, path = np.arange(60, dtype=np.uint8).reshape(4, 5, 3), tmp_path / "a.tif"
    planes = pixels.transpose(2, 0, 1) * np.uint16(257)
    tifffile.imwrite(path, planes, photometric="rgb", planarconfig="separate", compression="zlib")
    np.testing.assert_array_equal(gf.read_image(path), pixels)
    tifffile.imwrite(path, planes, photometric="rgb", planarconfig="separate")
    with pytest.raises(gf.PhotoError, match=r"not supported.*interleaved"):
        gf.read_image(path)
    tifffile.imwrite(path, pixels / np.float32(255), photometric="rgb")
    with pytest.raises(gf.PhotoError, match=r"not supported.*8 or 16 bits"):
        gf.read_image(path)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "HEIF", "AVIF"])
def test_a_copy_that_broke_off_and_ends_in_zeros_is_refused(tmp_path, kind):
    noise = np.random.default_rng(0).integers(0, 256, (256, 384, 3), np.uint8)
    save(tmp_path / "a", Image.fromarray(noise), kind)
    assert gf.read_image(tmp_path / "a").shape == noise.shape
    whole = (tmp_path / "a").read_bytes()
    (tmp_path / "a").write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(gf.PhotoError, match="ends in zeros"):
        gf.read_image(tmp_path / "a")


@pytest.mark.parametrize(
    ("name", "size", "working_pixels", "reduction"),
    [
        ("a.jpg", (1920, 1080), 1000, 1),
        ("a.jpg", (1921, 1080), 1000, 2),
        ("a.jpg", (4001, 3001), 170_000, 4),
        ("a.jpg", (4001, 3001), 1 << 20, 1),
        ("a.jpg", (8000, 512), 1000, 8),  # a strip needs that scale in each of its tiles
        ("a.jpg", (8000, 500), 1000, 4),
        ("a.jpg", (60_000, 3), 10, 1),
        ("a.png", (2000, 1500), 1000, 1),
    ],
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_only_a_jpeg_far_above_the_models_scale_is_reduced(
    tmp_path, name, size, working_pixels, reduction, orientation
):
    exif = Image.Exif()
    exif[274] = orientation
    Image.linear_gradient("L").rotate(90).resize(size).save(tmp_path / name, exif=exif)
    whole, found = gf.read_image(tmp_path / name), decoded(tmp_path / name, working_pixels)
    assert (found.shape, found.reduction) == (whole.shape[:2], reduction)
    expected = np.array(Image.fromarray(whole).reduce(reduction), int)
    assert found.image.shape == expected.shape
    assert np.abs(found.image - expected).mean() < 1


@pytest.mark.parametrize(
    ("primaries", "curve", "stored", "shown"),
    [
        (1, 13, (200, 60, 40), (200, 60, 40)),
        (2, 2, (200, 60, 40), (200, 60, 40)),
        (12, 13, (200, 60, 40), (217, 42, 23)),  # Display P3
        (9, 13, (150, 120, 100), (167, 116, 95)),  # BT.2020
        (1, 8, (55, 55, 55), (128, 128, 128)),  # linear
        (9, 16, (97, 97, 97), (101, 101, 101)),  # PQ: 26 of 203 cd/m²
        (9, 18, (97, 97, 97), (101, 101, 101)),  # HLG: the same grey card
    ],
)
def test_heic_colours_named_by_number_are_applied(tmp_path, primaries, curve, stored, shown):
    numbers = {"color_primaries": primaries, "transfer_characteristics": curve}
    numbers |= {"matrix_coefficients": 6, "full_range_flag": 1, "save_nclx_profile": True}
    path = save(tmp_path / "a", Image.new("RGB", (64, 64), stored), "HEIF", **numbers)
    np.testing.assert_allclose(gf.read_image(path)[20, 20], shown, atol=3)


def test_avif_colours_named_by_number_are_applied(tmp_path):
    content = save(tmp_path / "a", Image.new("RGB", (64, 64), (200, 60, 40)), "AVIF").read_bytes()
    in_display_p3 = content.replace(b"colrnclx\0\1", b"colrnclx\0\x0c")
    np.testing.assert_allclose(gf.read_image(content)[20, 20], (200, 60, 40), atol=3)
    np.testing.assert_allclose(gf.read_image(in_display_p3)[20, 20], (217, 42, 23), atol=3)
