import io
import random
import struct

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import IFDRational

from gpufacade.io.decoding import open_picture
from gpufacade.io.exif import Shot, shot_of
from gpufacade.io.photos import decoded
from tests.geotags import HEADING, PLACE, TAKEN, exif_of, fractions, sphere_tags, xmp_of

GREY = Image.new("RGB", (32, 16), "grey")
WHOLE = Shot(*PLACE, HEADING, TAKEN)
ZEROS, UNSET = fractions(0, 0, 0), fractions((0, 0), (0, 0), (0, 0))


@pytest.fixture
def read(tmp_path):
    def read_saved(exif, name="a.jpg", size=GREY.size, **more):
        GREY.resize(size).save(tmp_path / name, exif=exif, **more)
        return shot_in(tmp_path / name)

    return read_saved


def shot_in(path):
    """It is the same with and without decoding."""
    with open_picture(path) as picture:
        shot = shot_of(picture)
    assert decoded(path).shot == shot
    return shot


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp"])
def test_each_format(read, extension):
    assert read(exif_of(), f"a.{extension}") == WHOLE
    assert read(b"", f"b.{extension}") == Shot()


def test_heic(tmp_path):
    pytest.importorskip("pillow_heif").from_pillow(GREY).save(tmp_path / "a.heic", exif=exif_of())
    assert shot_in(tmp_path / "a.heic") == WHOLE


def test_a_png_whose_tags_follow_its_pixels(tmp_path):
    saved = io.BytesIO()
    GREY.save(saved, "PNG", exif=exif_of())
    content = saved.getvalue()
    start, pixels, end = (content.index(name) - 4 for name in (b"eXIf", b"IDAT", b"IEND"))
    moved = content[:start] + content[pixels:end] + content[start:pixels] + content[end:]
    (tmp_path / "a.png").write_bytes(moved)
    assert shot_in(tmp_path / "a.png") == WHOLE


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({"GPSLatitudeRef": "N", "GPSLongitudeRef": "E"}, (33.4375667, 70.6505)),
        ({"GPSLatitudeRef": "south", "GPSLongitudeRef": "W\0 "}, PLACE),
        ({"GPSLatitude": fractions(33, (26254, 1000), (0, 0))}, PLACE),
        ({"GPSLatitude": fractions((334375667, 10**7), (0, 0), (0, 0))}, PLACE),
        ({"GPSLatitude": fractions((334375667, 10**7))}, PLACE),
        ({"GPSLatitude": fractions(33, 59, 60)}, (-34, PLACE[1])),
        ({"GPSLongitude": ZEROS}, (PLACE[0], 0)),
        ({"GPSStatus": "A", "GPSMapDatum": "WGS-84"}, PLACE),
        ({"GPSLatitude": ZEROS, "GPSLongitude": ZEROS}, None),
        ({"GPSLatitude": UNSET, "GPSLongitude": UNSET}, None),
        ({"GPSLatitude": UNSET}, None),
        ({"GPSLatitude": fractions(33, 26, (15, 0))}, None),
        ({"GPSLatitude": fractions(91, 0, 0)}, None),
        ({"GPSLongitude": fractions(70, 2**32 - 1, 0)}, None),
        ({"GPSLongitude": None}, None),
        ({"GPSLongitudeRef": None}, None),
        ({"GPSLatitudeRef": "E"}, None),
        ({"GPSStatus": "V"}, None),
        ({"GPSMapDatum": "TOKYO"}, None),
    ],
)
def test_positions(read, changes, place):
    shot = read(exif_of(**changes))
    assert shot[:2] == (place or (None, None))
    assert shot.taken == TAKEN


@pytest.mark.parametrize(("side", "latitude"), [("S", PLACE[0]), ("N", None)])
def test_negative_degrees_must_agree_with_their_side(read, side, latitude):
    unsigned, signed = (struct.pack(">HHI", 2, kind, 3) for kind in (5, 10))
    exif = exif_of(GPSLatitudeRef=side).replace(unsigned, signed)
    exif = exif.replace(struct.pack(">ii", 33, 1), struct.pack(">ii", -33, 1))
    assert read(exif).latitude == latitude


@pytest.mark.parametrize(
    ("changes", "heading", "is_magnetic"),
    [
        ({"GPSImgDirectionRef": "M"}, HEADING, True),
        ({"GPSImgDirectionRef": None}, HEADING, False),
        ({"GPSImgDirection": IFDRational(0, 1)}, 0, False),
        ({"GPSImgDirection": IFDRational(359999, 1000)}, 0, False),
        ({"GPSImgDirection": IFDRational(0, 0), "GPSImgDirectionRef": "M"}, None, False),
        ({"GPSImgDirection": IFDRational(65535, 1)}, None, False),
        ({"GPSImgDirection": None, "GPSTrack": IFDRational(90, 1)}, None, False),
        ({"GPSImgDirection": IFDRational(0, 1), "GPSStatus": "V"}, None, False),
        ({"GPSStatus": "V"}, HEADING, False),
    ],
)
def test_headings(read, changes, heading, is_magnetic):
    shot = read(exif_of(**changes))
    assert (shot.heading, shot.is_magnetic) == (heading, is_magnetic)


@pytest.mark.parametrize(
    ("changes", "taken"),
    [
        ({"OffsetTimeOriginal": None}, "2024-05-01T14:03:22"),
        ({"OffsetTimeOriginal": "   :  "}, "2024-05-01T14:03:22"),
        ({"OffsetTimeOriginal": None, "OffsetTime": "+02:00"}, "2024-05-01T14:03:22"),
        ({"OffsetTimeOriginal": "+05:45"}, "2024-05-01T14:03:22+05:45"),
        ({"OffsetTimeOriginal": "Z"}, "2024-05-01T14:03:22+00:00"),
        ({"DateTimeOriginal": "2024-05-01T14:03:22.120\0"}, TAKEN),
        ({"DateTimeOriginal": "2024:05:01 14:03:22+01:00"}, "2024-05-01T14:03:22+01:00"),
        ({"DateTimeOriginal": "0000:00:00 00:00:00"}, None),
        ({"DateTimeOriginal": "    :  :     :  :  "}, None),
        ({"DateTimeOriginal": "=1+1"}, None),
        ({"DateTimeOriginal": None, "DateTime": "2025:01:01 10:00:00"}, None),
        (
            {"DateTimeOriginal": None, "DateTimeDigitized": "2020:02:29 23:59:59"},
            "2020-02-29T23:59:59",
        ),
    ],
)
def test_times(read, changes, taken):
    assert read(exif_of(**changes)).taken == taken


def test_a_time_among_the_main_tags(read):
    exif = Image.Exif()
    exif[Base.DateTimeOriginal] = "2024:05:01 14:03:22"
    assert read(exif) == Shot(taken="2024-05-01T14:03:22")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("extension", ["jpg", "png", "webp"])
def test_damaged_tags_never_cost_the_photo(tmp_path, extension):
    chance, path, places = random.Random(0), tmp_path / f"a.{extension}", set()
    for _ in range(150):
        exif = bytearray(exif_of())
        for _ in range(3):
            exif[chance.randrange(6, len(exif))] = chance.choice([0, 1, 2, 7, 11, 12, 255])
        GREY.save(path, exif=bytes(exif[: chance.choice([None, chance.randrange(len(exif))])]))
        photo = decoded(path)
        shot = photo.shot
        assert np.shape(photo.image) == (16, 32, 3)
        assert shot.latitude is None or (abs(shot.latitude) <= 90 and abs(shot.longitude) <= 180)
        places.add(shot[:2])
    assert {PLACE, (None, None)} <= places


@pytest.mark.parametrize("as_elements", [False, True])
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"dji_GpsLatitude": "+48.25", "dji_GpsLongitude": "-11.5"}, (48.25, -11.5, None)),
        ({"dji_GpsLatitude": "-0.25", "dji_GpsLongtitude": "11.5"}, (-0.25, 11.5, None)),
        ({"exif_GPSLatitude": "12,15.0S", "exif_GPSLongitude": "3,0,36E"}, (-12.25, 3.01, None)),
        ({"dji_GpsLatitude": "+0.000", "dji_GpsLongitude": "+0.000"}, (None, None, None)),
        ({"exif_GPSLatitude": "12,75S", "exif_GPSLongitude": "3,0E"}, (None, None, None)),
        ({"exif_GPSImgDirection": "1763/10"}, (None, None, 176.3)),
        ({"exif_GPSImgDirection": "1/0", "dji_GimbalYawDegree": "inf"}, (None, None, None)),
        ({"dji_FlightYawDegree": "-94.10", "dji_GimbalYawDegree": "-95.80"}, (None, None, 264.2)),
        ({"dji_FlightYawDegree": "+12.5", "dji_GimbalYawDegree": "+0.00"}, (None, None, 12.5)),
        ({"parrot_CameraYawDegree": "176.310745"}, (None, None, 176.31)),
    ],
)
def test_xmp_stands_in_for_what_exif_lacks(read, as_elements, tags, expected):
    assert read(b"", xmp=xmp_of(as_elements, **tags))[:3] == expected
    assert read(exif_of(), xmp=xmp_of(as_elements, **tags)) == WHOLE


def test_the_place_that_a_photo_shows_is_not_the_cameras(read):
    place = xmp_of(exif_GPSLatitude="12,15S", exif_GPSLongitude="3,0E")
    assert read(b"", xmp=b"<i:LocationShown>%b</i:LocationShown>" % place) == Shot()


@pytest.mark.parametrize(
    ("heading", "left", "width", "size", "expected"),
    [
        (225, 0, 64, (64, 32), 225),
        (225, 0, 64, (32, 16), 225),
        (350, 32, 32, (32, 32), 80),
        (225, 0, 64, (64, 24), 225),  # rows were cut off since
        (225, 0, 64, (40, 32), None),  # and here, columns
        (0, 0, 64, (64, 32), None),
    ],
)
def test_a_panoramas_heading_is_that_of_its_middle(read, heading, left, width, size, expected):
    sizes = {"FullPanoWidth": 64, "FullPanoHeight": 32, "CroppedAreaImageHeight": 32}
    sizes |= {"CroppedAreaTop": 0, "CroppedAreaLeft": left, "CroppedAreaImageWidth": width}
    tags = sphere_tags(PoseHeadingDegrees=heading, **{f"{k}Pixels": sizes[k] for k in sizes})
    assert read(b"", size=size, xmp=tags).heading == expected


RECORDED = {"ExifImageWidth": 4000, "ExifImageHeight": 3000}
ON_FILM = {"FocalLengthIn35mmFilm": 26}
# 6 mm before a sensor of 8 by 6.
ON_SENSOR = {"FocalLength": IFDRational(6), "FocalPlaneXResolution": IFDRational(12700)}


@pytest.mark.parametrize(
    ("tags", "size", "expected"),
    [
        (ON_FILM | RECORDED, (40, 30), 0.6),
        (ON_FILM | RECORDED, (30, 40), 0.6),
        (ON_FILM, (45, 30), 0.6),
        (ON_SENSOR | RECORDED | {"FocalLengthIn35mmFilm": 0}, (40, 30), 0.6),
        (ON_FILM | RECORDED, (45, 30), None),
        (ON_FILM | {"ExifImageWidth": 36, "ExifImageHeight": 30}, (36, 30), None),
        (ON_FILM | {"DigitalZoomRatio": IFDRational(2)}, (40, 30), None),
        ({"FocalLengthIn35mmFilm": 8}, (40, 30), None),
        (ON_SENSOR, (40, 30), None),
    ],
)
def test_focal_lengths(read, tags, size, expected):
    assert read(exif_of(**tags), size=size).focal_length == pytest.approx(expected, abs=0.002)


def test_an_editors_crop_or_size_outdates_the_focal_length(read):
    cropped = xmp_of(crs_HasCrop="True")
    assert read(exif_of(**ON_FILM), size=(40, 30), xmp=cropped).focal_length is None
    tags = ON_SENSOR | {"ExifImageWidth": 400, "ExifImageHeight": 300}
    assert read(exif_of(**tags), size=(400, 300)).focal_length == 6
    assert read(exif_of(**tags, Software="GIMP"), size=(400, 300)).focal_length is None
