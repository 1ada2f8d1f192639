"""Read the file that gives facades' corners."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from gpufacade.datasets.finding import Photo
from gpufacade.errors import DatasetError
from gpufacade.io.listing import some
from gpufacade.io.table import read_table, words_of
from gpufacade.jobs.predict.lists import PHOTO_TITLES, find_named

log = logging.getLogger(__name__)

Corners: TypeAlias = list[list[float]]
"""Four points as (row, column)."""

_AXES = {"y": 0, "row": 0, "r": 0, "x": 1, "column": 1, "col": 1, "c": 1}
_HEADER = (
    "that says which numbers are x and y: photo,x1,y1,x2,y2,x3,y3,x4,y4, with x from the left and "
    "y from the top, or photo,row1,column1,...,row4,column4"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d?[.,]\d{3}")
# A separator that cannot be a decimal mark, as in 1 590, 1'590, 1.590,5 and 1,590.5.
_THOUSANDS = re.compile(r"(?<=\d)(?:[\s'\u2019](?=\d{3}\b)|\.(?=\d{3},)|,(?=\d{3}\.))")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


def read_corners(path: Path, photos: Sequence[Photo]) -> dict[Path, list[Corners]]:
    """By a listed photo's path, the corners of each of its facades, in the file's order."""
    rows = list(_read(path))
    named = find_named(path, [(line, name) for line, name, _ in rows], photos)
    found: dict[Path, list[Corners]] = {}
    for line, _, corners in rows:
        if line in named and corners not in found.setdefault(named[line].path, []):
            found[named[line].path].append(corners)
    if plain := [photo.name for photo in photos if photo.path not in found]:
        log.warning("these photos have no corners: %s", some(plain))
    return found


def _read(path: Path) -> Iterator[tuple[int, str, Corners]]:
    """Each row's line number, photo and corners."""
    titles, rows, delimiter = read_table(path, _columns, _HEADER)
    name_at, *places = _columns(titles)
    # What 1,234 or 1.234 is depends on the decimal marks that the file shows elsewhere.
    written = (_THOUSANDS.sub("", row[at]) for _, row in rows for at in places)
    marks = {",", "."} & set("".join(cell for cell in written if not _GROUPED.fullmatch(cell)))
    for number, row in rows:
        if any(row[at] for at in places):
            where = f"{path}, line {number}"
            values = [_number(row[at], marks, delimiter, f"{where}, {titles[at]}") for at in places]
            yield number, row[name_at], sorted(values[at : at + 2] for at in range(0, 8, 2))


def _columns(titles: list[str]) -> list[int]:
    """Where the name stands, then each corner's row and column; nothing if it is no header."""
    points: dict[tuple[str, ...], dict[int, int]] = defaultdict(dict)
    words = [words_of(title) for title in titles]
    for place, own in enumerate(words):
        axes = [word for word in own if word in _AXES]
        if len(axes) == 1 and len(own) > 1:
            point = points[tuple(word for word in own if word not in _AXES)]
            if point.setdefault(_AXES[axes[0]], place) != place:
                return []
    places = [point[axis] for point in points.values() if len(point) == 2 for axis in (0, 1)]
    others = {"_".join(words[at]): at for at in reversed(range(len(titles))) if at not in places}
    others.pop("", None)
    if len(places) != 8 or not others:
        return []
    return [next((others[t] for t in PHOTO_TITLES if t in others), min(others.values())), *places]


def _number(cell: str, decimal_marks: set[str], delimiter: str, where: str) -> float:
    mark = cell[-4] if _GROUPED.fullmatch(cell) else None
    if mark and decimal_marks and mark not in decimal_marks:
        return float(cell.replace(mark, ""))
    if mark and len(decimal_marks) != 1 and (mark, delimiter) != (".", ","):
        raise DatasetError(
            f"{where}: {cell} could be about {cell[:-4]} or be {cell[:-4]}{cell[-3:]}. "
            "Save the numbers without thousands separators, and with at most two decimals"
        )
    number = _THOUSANDS.sub("", cell)
    if not _NUMBER.fullmatch(number):
        raise DatasetError(f"{where}: {cell!r} is not a number of pixels, such as 1234.5")
    return float(number.replace(",", "."))
