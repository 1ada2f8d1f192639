"""Where, which way and when a photo was taken, by its EXIF tags."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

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


class Shot(NamedTuple):
    """What the tags lack, or leave in doubt, is None."""

    latitude: float | None = None  # the camera's, in degrees of WGS 84
    longitude: float | None = None
    heading: float | None = None  # of the view, in degrees clockwise from north
    taken: str | None = None  # ISO 8601, with the offset from UTC if the camera gives it
    is_magnetic: bool = False  # whether the heading counts from magnetic north
    focal_length: float | None = None  # in diagonals of the whole photo


def shot_of(picture: Image.Image) -> Shot:
    """Of an open picture. Only a PNG is decoded for it, unless it has been already."""
    gps = _tags(picture, IFD.GPSInfo)
    latitude, longitude = _position(gps) or (None, None)
    heading = _heading(gps)
    if latitude is None and heading == 0:  # without a fix, some phones fill every tag with zeros
        heading = None
    is_magnetic = heading is not None and _text(gps, GPS.GPSImgDirectionRef).startswith("M")
    return Shot(latitude, longitude, heading, _taken(_tags(picture, IFD.Exif)), is_magnetic)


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
        misplaced = {tag: exif[tag] for pair in _TIMES for tag in pair if tag in exif}
        return exif.get_ifd(group) if group == IFD.GPSInfo else misplaced | exif.get_ifd(group)
    return {}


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


def _heading(gps: Tags) -> float | None:
    degrees = _number(gps.get(GPS.GPSImgDirection))
    return round(degrees, 2) % 360 if 0 <= degrees <= 360 else None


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
