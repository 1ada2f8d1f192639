"""Read the file that says where photos were taken, and which way they look."""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpufacade.datasets.finding import Photo
from gpufacade.errors import DatasetError
from gpufacade.io.exif import compass
from gpufacade.io.listing import some
from gpufacade.io.photos import Decoded
from gpufacade.io.photosphere import Coverage, is_two_to_one
from gpufacade.io.table import Table, read_table, words_of
from gpufacade.jobs.predict.lists import PHOTO_TITLES, find_named, matching

log = logging.getLogger(__name__)

# Each column's titles without their spaces, marks and units, the best first. Mapillary's
# "computed" values are its corrections of the camera's own, and some rows lack them.
_TITLES = {
    "photo": (
        *(title.replace("_", "") for title in PHOTO_TITLES),
        *("sourcefile", "filepath", "imagepath", "imagename", "photoname", "uuid", "panoid"),
        *("panoramaid", "imageid", "photoid", "id", "origid", "key"),
    ),
    "latitude": ("computedlat", "latitude", "lat", "gpslatitude", "locationlat", "cameralat", "y"),
    "longitude": (
        *("computedlon", "computedlng", "longitude", "lon", "lng", "long", "gpslongitude"),
        *("locationlng", "locationlon", "cameralon", "cameralng", "x"),
    ),
    "point": ("computedgeometry", "geometry", "wkt"),
    "heading": (
        *("computedcompassangle", "compassangle", "heading", "cameraheading", "gpsimgdirection"),
        *("ca", "azimuth", "bearing", "yaw"),
    ),
    "field_of_view": ("hfov", "horizontalfov", "fov", "fieldofview"),
}
_UNITS = {"deg", "degree", "degrees", "wgs", "84"}
_HEADER = (
    "that names the photo's column, and its position or heading: photo,latitude,longitude,heading "
    "or id,lon,lat,compass_angle"
)
_BLANKS = {"", "-", "nan", "na", "n/a", "#n/a", "<na>", "null", "none"}
_NO_HEADING = -1
_SPOILT_ID = re.compile(r"\d([.,]\d+)?E\+\d+|#NAME\?", re.IGNORECASE)
# Degrees have no thousands, so either mark is a decimal one.
_DECIMAL = r"(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"
_ANGLE = re.compile(
    rf"(?P<sign>[-+\u2212]?)(?P<degrees>{_DECIMAL}) *(?:(?:°|deg) *"
    rf"(?:(?P<minutes>{_DECIMAL}) *['\u2032] *(?:(?P<seconds>{_DECIMAL}) *[\"\u2033] *)?)?)?"
    r"(?P<side>[nsew]?)"
)
_POINT = re.compile(r"point.*?[(\[] *([-\d.e]+)[, ]+([-\d.e]+)", re.IGNORECASE)  # WKT or GeoJSON


class Position(NamedTuple):
    """In degrees. What the file does not give is None."""

    latitude: float | None = None
    longitude: float | None = None
    heading: float | None = None  # of the photo's middle, clockwise from north
    field_of_view: float | None = None  # from the photo's left edge to its right

    def applied_to(self, photo: Decoded) -> Decoded:
        """With these values in place of those of its tags."""
        shot, coverage = photo.shot, photo.coverage
        if self.latitude is not None:
            shot = shot._replace(latitude=self.latitude, longitude=self.longitude)
        if self.heading is not None:
            shot = shot._replace(heading=self.heading, is_magnetic=False)
        if self.field_of_view is not None and self.field_of_view < 180:
            pixels = photo.shape[1] / 2 / math.tan(math.radians(self.field_of_view) / 2)
            shot = shot._replace(focal_length=round(pixels / math.hypot(*photo.shape), 4))
        elif self.field_of_view == 360 and is_two_to_one(photo.shape):
            coverage = coverage or Coverage()
        return photo._replace(shot=shot, coverage=coverage)


def read_positions(path: Path, photos: Sequence[Photo]) -> dict[Path, Position]:
    """By a listed photo's path. Rows of other photos are passed over: a city's table has many."""
    table = read_table(path, _columns, _HEADER)
    columns = _columns(table.titles)
    named, rows = _named(path, table, columns["photo"], photos), dict(table.rows)
    found: dict[Path, Position] = {}
    first_lines: dict[Path, int] = {}
    for line, photo in named.items():
        try:
            position = _position(rows[line], columns, table.titles)
        except ValueError as error:
            raise DatasetError(f"{path}, line {line}: {error}") from None
        first = first_lines.setdefault(photo.path, line)
        if found.setdefault(photo.path, position) != position:
            raise DatasetError(f"{path}: lines {first} and {line} disagree about {photo.name}")
    if plain := [photo.name for photo in photos if photo.path not in found]:
        log.warning("these photos have no row in %s: %s", path, some(plain))
    return found


def _columns(titles: list[str]) -> dict[str, list[int]]:
    """For each of `_TITLES`, where it may stand; nothing if this is no header."""
    bare = ["".join(word for word in words_of(title) if word not in _UNITS) for title in titles]
    found = {kind: [bare.index(it) for it in own if it in bare] for kind, own in _TITLES.items()}
    taken = {at for places in found.values() for at in places}
    has_values = len(taken) > len(found["photo"])
    if found["latitude"]:  # then a plain geometry repeats it, or is a building's
        found["point"] = [at for at in found["point"] if bare[at].startswith("computed")]
    found["photo"] += [at for at, title in enumerate(titles) if title and at not in taken][:1]
    is_whole = bool(found["latitude"]) == bool(found["longitude"])
    return found if found["photo"] and has_values and is_whole else {}


def _named(
    path: Path, table: Table, places: list[int], photos: Sequence[Photo]
) -> dict[int, Photo]:
    """By a line's number. The photos' column is the first of these that names any."""

    def column(at: int) -> list[tuple[int, str]]:
        # pandas writes whole numbers with a decimal if their column has a gap.
        return [(line, row[at].removesuffix(".0")) for line, row in table.rows if row[at]]

    for at in places:
        names = column(at)
        named = matching(path, names, photos)
        if len(set(named.values())) < len(photos):
            for line, name in names:
                if line not in named and _SPOILT_ID.fullmatch(name):
                    raise DatasetError(
                        f"{path}, line {line}: a spreadsheet has turned an id into {name}. Use "
                        "the file as it was downloaded, or import that column as text"
                    )
        if named:
            return named
    return find_named(path, column(places[0]), photos)  # which words the error


def _position(row: list[str], columns: dict[str, list[int]], titles: list[str]) -> Position:
    def first(kind: str) -> tuple[str, str] | None:
        filled = (at for at in columns[kind] if row[at].lower() not in _BLANKS)
        return next(((titles[at], row[at]) for at in filled), None)

    north, east = first("latitude"), first("longitude")
    if point := first("point"):
        if not (numbers := _POINT.search(point[1])):
            raise ValueError(f"{point[0]} {point[1]!r:.60} is not like POINT (11.5 48.2)")
        north, east = (point[0], numbers[2]), (point[0], numbers[1])
    if bool(north) != bool(east):
        raise ValueError("a position needs both a latitude and a longitude")
    latitude = north and _degrees(*north, -90, 90, "ns")
    longitude = east and _degrees(*east, -180, 180, "ew")
    heading = (cell := first("heading")) and _degrees(*cell, -360, 720)
    field_of_view = (cell := first("field_of_view")) and _degrees(*cell, 0, 360)
    if not latitude and not longitude:  # 0, 0 stands for no fix
        latitude = longitude = None
    heading = None if heading is None or heading == _NO_HEADING else compass(heading)
    return Position(latitude, longitude, heading, field_of_view or None)


def _degrees(title: str, cell: str, least: int, most: int, sides: str = "") -> float:
    found = _ANGLE.fullmatch(cell.lower().removeprefix("'"))
    if found and found["side"] in sides:
        parts = [
            float((it or "0").replace(",", "."))
            for it in found.group("degrees", "minutes", "seconds")
        ]
        size = parts[0] + parts[1] / 60 + parts[2] / 3600
        is_negative = found["sign"] not in ("", "+") or found["side"] in ("s", "w")
        if least <= (degrees := -size if is_negative else size) <= most:
            return round(degrees, 7) + 0.0  # never -0.0
    raise ValueError(
        f"{title} {cell!r} is not a number of degrees from {least} to {most}, such as 48.2083"
    )
