"""Find the photos that a user's file names: a list of photos, or a table with a column of them."""

import logging
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from gpufacade.datasets.finding import Photo
from gpufacade.datasets.locator import normal
from gpufacade.errors import DatasetError
from gpufacade.io.listing import fold, some
from gpufacade.io.text import read_text

log = logging.getLogger(__name__)

PHOTO_TITLES = ("photo", "file", "filename", "file_name", "path", "image", "name")


def read_list(file: Path, photos: Sequence[Photo], quiet: bool = False) -> set[Photo]:
    """Those of the photos that a text file names, one on a line."""
    lines = enumerate(re.split("\r\n?|\n", read_text(file)), 1)
    return set(find_named(file, [it for it in lines if it[1].strip()], photos, quiet).values())


def find_named(
    file: Path, lines: Sequence[tuple[int, str]], photos: Sequence[Photo], quiet: bool = False
) -> dict[int, Photo]:
    """`matching`, and an error if no line names a photo, or a warning of those that do not."""
    found = matching(file, lines, photos)
    unknown = [f"{text} (line {number})" for number, text in lines if number not in found]
    if not found:
        others = f", only {some(unknown)}" if unknown else ""
        raise DatasetError(f"{file} lists none of these photos{others}")
    if unknown and not quiet:
        log.warning("%s lists photos that are not in this run: %s", file, some(unknown))
    return found


def matching(
    file: Path, lines: Sequence[tuple[int, str]], photos: Sequence[Photo]
) -> dict[int, Photo]:
    """By a line's number, the photo that its text names. It may be a table's cell, with quotes or
    with the apostrophe of summary.csv."""
    find, found = _finder(photos, file.parent), {}
    for number, text in lines:
        bare = text.strip().strip('"')
        spellings = dict.fromkeys((text, bare, bare.removeprefix("'")))
        matches = next(filter(None, map(find, spellings)), [])
        if len(matches) > 1:
            raise DatasetError(
                f"{file}, line {number}: {text} could be {some([it.path for it in matches])}. "
                "Give its folder and extension"
            )
        if matches:
            found[number] = matches[0]
    return found


def _finder(photos: Sequence[Photo], folder: Path) -> Callable[[str], list[Photo]]:
    """Finds photos by their names, by paths from `folder` or from here, or by the ends of paths."""
    by_name = {fold(photo.name): [photo] for photo in photos}
    bases = [fold(base.resolve().as_posix()) for base in (folder, Path())]

    @cache
    def by_path() -> dict[str, list[Photo]]:
        index = defaultdict(list)
        for photo in photos:
            beside = posixpath.join(posixpath.dirname(photo.name), photo.path.name)
            for spelling in {beside, photo.path.as_posix()}:
                index[fold(spelling)].append(photo)
        return index

    @cache
    def by_ending(depth: int) -> dict[str, list[Photo]]:
        index = defaultdict(list)
        for photo in photos:
            for last in {photo.path.name, photo.path.stem}:
                index[fold("/".join([*photo.path.parts[-depth:-1], last]))].append(photo)
        return index

    def find(text: str) -> list[Photo]:
        if named := by_name.get(fold(text)) or by_name.get(key := fold(normal(text))):
            return named
        if key.rpartition("/")[2] not in by_ending(1):  # as most lines of a city's table
            return []
        wholes = (posixpath.normpath(posixpath.join(base, key)) for base in bases)
        exact = map(by_path().get, (key, *wholes))
        return next(filter(None, exact), None) or by_ending(key.count("/") + 1).get(key, [])

    return find
