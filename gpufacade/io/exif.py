"""Where, which way and when a photo was taken, and through what lens, by its EXIF and XMP tags."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from gpufacade.io import photosphere
from gpufacade.io.xmp import Xmp, number_in, xmp_of

Tags: TypeAlias = Mapping[int, Any]

# Each time with its offset. The plain DateTime is left out: it says when the file was last edited.
_TIMES = (
    (Base.DateTimeOriginal, Base.OffsetTimeOriginal),
    (Base.DateTimeDigitized, Base.OffsetTimeDigitized),
)
_TIME = re.compile(r"(\d{4})[:/-](\d\d)[:/-](\d\d)[ T:](\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-].*)?")
_OFFSET = re.compile(r"Z|[+-](0\d|1[0-4]):?[0-5]\d")
_SHIFTED_DATUMS = ("TOKYO", "GCJ")  # hundreds of metres from WGS 84
_VOID_FIX = "V"
# An editor's 12,15.5S or 12,15,30S, or a drone's -12.25.
_XMP_ANGLE = re.compile(r"([-+]?)(\d+(?:\.\d+)?(?:,\d+(?:\.\d+)?){0,2}) ?([nsew]?)")
# The drone's own comes last. It stands in where the gimbal cannot turn, and so writes 0.
_YAWS = "GimbalYawDegree", "CameraYawDegree", "FlightYawDegree"

_FILM_DIAGONAL = math.hypot(24, 36)  # millimetres
_MILLIMETRES = {2: 25.4, 3: 10, 4: 1}  # by FocalPlaneResolutionUnit
_CAMERA_ASPECTS = 4 / 3, 3 / 2, 16 / 9
_FOCAL_LENGTHS = 0.25, 20  # in diagonals: a shorter lens is a fisheye
_MOST_DIGITAL_ZOOM = 1.1  # some cameras count it in the focal length, and others do not


class Shot(NamedTuple):
    """What the tags lack, or leave in doubt, is None."""

    latitude: float | None = None  # the camera's, in degrees of WGS 84
    longitude: float | None = None
    heading: float | None = None  # of the view, in degrees clockwise from north
    taken: str | None = None  # ISO 8601, with the offset from UTC if the camera gives it
    is_magnetic: bool = False  # whether the heading counts from magnetic north
    focal_length: float | None = None  # in diagonals of the whole photo


def shot_of(picture: Image.Image, shape: tuple[int, int] | None = None) -> Shot:
    """Of an open picture, with its upright shape if it has been turned or reduced. Only a PNG is
    decoded for it, unless it has been already."""
    gps, camera = _tags(picture, IFD.GPSInfo), _tags(picture, IFD.Exif)
    xmp, shape = xmp_of(picture), shape or (picture.height, picture.width)
    sources = [gps, _gps_in(xmp)] if xmp else [gps]
    latitude, longitude = next(filter(None, map(_position, sources)), (None, None))
    heading, is_magnetic = _heading(sources, xmp, shape, has_fix=latitude is not None)
    focal_length = None if _is_cropped(camera, xmp, shape) else _focal_length(camera, shape)
    return Shot(latitude, longitude, heading, _taken(camera), is_magnetic, focal_length)


def compass(degrees: float) -> float:
    """From 0 to under 360, in hundredths."""
    return round(round(degrees, 2) % 360, 2)


def _exif(picture: Image.Image) -> Image.Exif:
    if picture.format != "PNG":
        return picture.getexif()
    # A PNG's tags may follow its pixels, and Pillow remembers having found none before them.
    picture.load()
    unread = Image.Image()
    unread.info = picture.info
    return unread.getexif()


def _tags(picture: Image.Image, group: IFD) -> Tags:
    """None of them if they are damaged, which costs a photo nothing else."""
    with suppress(Exception):  # Pillow's parser raises errors of every type
        exif = _exif(picture)
        # Some scripts put the times among the main tags.
        main = {tag: exif[tag] for tag in (*_TIMES[0], *_TIMES[1], Base.Software) if tag in exif}
        return exif.get_ifd(group) if group == IFD.GPSInfo else main | exif.get_ifd(group)
    return {}


def _gps_in(xmp: Xmp) -> Tags:
    """Its values as EXIF would have them."""
    texts = GPS.GPSStatus, GPS.GPSMapDatum, GPS.GPSImgDirectionRef
    gps: dict[int, Any] = {tag: xmp.get(tag.name.lower(), "") for tag in texts}
    gps[GPS.GPSImgDirection] = number_in(xmp, "GPSImgDirection")
    longitude = xmp.get("gpslongitude") or xmp.get("gpslongtitude")  # as some of DJI's spell it
    for text, tag, side_tag, sides in (
        (xmp.get("gpslatitude"), GPS.GPSLatitude, GPS.GPSLatitudeRef, "NS"),
        (longitude, GPS.GPSLongitude, GPS.GPSLongitudeRef, "EW"),
    ):
        if found := _XMP_ANGLE.fullmatch(text or ""):
            sign, parts, side = found.groups()
            gps[tag] = tuple(map(float, (sign + parts).split(",")))
            gps[side_tag] = side or sides[sign == "-"]
    return gps


def _position(gps: Tags) -> tuple[float, float] | None:
    # With a void fix, cameras write zeros, or the last place at which they had one.
    is_void = _text(gps, GPS.GPSStatus).startswith(_VOID_FIX)
    if is_void or _text(gps, GPS.GPSMapDatum).startswith(_SHIFTED_DATUMS):
        return None
    latitude = _angle(gps.get(GPS.GPSLatitude), _text(gps, GPS.GPSLatitudeRef), "N", "S")
    longitude = _angle(gps.get(GPS.GPSLongitude), _text(gps, GPS.GPSLongitudeRef), "E", "W")
    is_on_earth = abs(latitude) <= 90 and abs(longitude) <= 180  # NaN is not
    return (latitude, longitude) if is_on_earth and (latitude or longitude) else None


def _angle(value: Any, side: str, positive: str, negative: str) -> float:
    """Degrees, minutes and seconds as signed degrees, to about a centimetre; else NaN."""
    degrees, *parts = value if isinstance(value, tuple) and 0 < len(value) <= 3 else [value]
    # 0/0 stands for a part that is not used, as when the minutes have decimals.
    fractions = [0 if getattr(part, "numerator", None) == 0 else _number(part) for part in parts]
    sign = {positive: 1, negative: -1}.get(side[:1], math.nan)
    degrees = _number(degrees)
    if (degrees < 0 < sign) or not all(0 <= part <= 60 for part in fractions):
        return math.nan
    size = abs(degrees) + sum(part / 60**place for place, part in enumerate(fractions, 1))
    return round(sign * size, 7) + 0.0  # never -0.0


def _heading(
    sources: list[Tags], xmp: Xmp, shape: tuple[int, int], has_fix: bool
) -> tuple[float | None, bool]:
    """And whether it is magnetic."""
    is_panorama = photosphere.is_tagged(xmp)
    if is_panorama and math.isfinite(degrees := photosphere.tagged_heading(xmp, shape)):
        return compass(degrees), False
    for gps in sources:
        degrees = _number(gps.get(GPS.GPSImgDirection))
        # Without a fix, some phones fill every tag with zeros.
        if 0 <= degrees <= 360 and (has_fix or degrees):
            return compass(degrees), _text(gps, GPS.GPSImgDirectionRef).startswith("M")
    yaw = next(filter(None, (number_in(xmp, name, 0) for name in _YAWS)), None)
    return None if yaw is None or is_panorama else compass(yaw), False


def _is_cropped(camera: Tags, xmp: Xmp, shape: tuple[int, int]) -> bool:
    """As far as can be told: a crop that keeps the camera's proportions looks like a resizing."""
    recorded = _recorded_sides(camera)
    aspects = [recorded[1] / recorded[0]] if recorded and recorded != sorted(shape) else None
    aspect = max(shape) / min(shape)
    return (
        # An editor may have recorded the size anew.
        not any(math.isclose(aspect, it, rel_tol=0.015) for it in aspects or _CAMERA_ASPECTS)
        or _number(camera.get(Base.DigitalZoomRatio)) > _MOST_DIGITAL_ZOOM
        or xmp.get("hascrop") == "true"
        or photosphere.is_tagged(xmp)
    )


def _focal_length(camera: Tags, shape: tuple[int, int]) -> float | None:
    diagonals = _number(camera.get(Base.FocalLengthIn35mmFilm)) / _FILM_DIAGONAL
    recorded = _recorded_sides(camera)
    # The sensor's resolution goes with the size that the camera recorded, not with an editor's.
    may_be_an_editors = recorded == sorted(shape) and _text(camera, Base.Software)
    if not diagonals > 0 and recorded and not may_be_an_editors:
        unit = _MILLIMETRES.get(camera.get(Base.FocalPlaneResolutionUnit, 2), math.nan)
        pixels_a_millimetre = _number(camera.get(Base.FocalPlaneXResolution)) / unit
        pixels = _number(camera.get(Base.FocalLength)) * pixels_a_millimetre
        diagonals = pixels / math.hypot(*recorded)
    return round(diagonals, 4) if _FOCAL_LENGTHS[0] <= diagonals <= _FOCAL_LENGTHS[1] else None


def _recorded_sides(camera: Tags) -> list[float] | None:
    """The shorter one first."""
    sides = [_number(camera.get(tag)) for tag in (Base.ExifImageWidth, Base.ExifImageHeight)]
    return sorted(sides) if all(side > 0 for side in sides) else None


def _taken(tags: Tags) -> str | None:
    for time_tag, offset_tag in _TIMES:
        if found := _TIME.fullmatch(_text(tags, time_tag)):
            year, month, day, time, own_offset = found.groups()
            offset = own_offset or _text(tags, offset_tag)
            offset = offset if _OFFSET.fullmatch(offset) else ""
            with suppress(ValueError):  # a clock that was never set writes zeros
                return datetime.fromisoformat(f"{year}-{month}-{day}T{time}{offset}").isoformat()
    return None


def _number(value: Any) -> float:
    """NaN for anything else, and for a fraction with the denominator 0."""
    if isinstance(value, str | bytes) or getattr(value, "denominator", 1) == 0:
        return math.nan
    with suppress(TypeError):
        return float(value)
    return math.nan


def _text(tags: Tags, tag: int) -> str:
    value = tags.get(tag, "")
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    return text.partition("\0")[0].strip().upper()
