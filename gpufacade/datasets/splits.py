"""Lists of photos, a data set's own splits, and keeping those apart."""

import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from gpufacade.datasets.locator import Locator, folder_split, split_named
from gpufacade.datasets.names import key_of
from gpufacade.errors import DatasetError
from gpufacade.io.listing import Listing, fold, some, split_path
from gpufacade.io.text import cells, parsing, read_lines

log = logging.getLogger(__name__)

_LIST_FOLDERS = ("", "splits", "imagesets/segmentation")
_HEADING = re.compile(r"sep=.?|(file|image|img|photo|picture)?s?[ _]?(name|path|id)?s?")
# Roboflow's name for a copy or a crop: SOURCE[_scaled_1][_png]_jpg.rf.HASH.jpg
_ROBOFLOW = re.compile(r"(.+?)(?:_(?:scaled|crop|tile)_?\d+)?(?:_(?:png|jpe?g))*\.rf\.\w+\.\w+")


def read_list(path: Path, locator: Locator) -> set[str]:
    """The photos that a file names, one a line, in any one of its columns."""
    photos, missing = set(), []
    with parsing(path, "a list of photos"):
        for _, line in read_lines(path):
            if photo := _photo_on(line, path, locator):
                photos.add(photo)
            elif line[0] != "#" and line.strip(',;\t" '):
                words = re.split(r'\s*[,;\t"]\s*', fold(line))
                if photos or not any(word and _HEADING.fullmatch(word) for word in words):
                    missing.append(line)
    if missing:
        log.warning("%s: no photo found for %d lines: %s", path, len(missing), some(missing))
    return photos


def _photo_on(line: str, path: Path, locator: Locator) -> str | None:
    if photo := locator.listed(line, path):
        return photo
    if line[0] == "#":
        return None
    found = [cell for delimiter in "\t;," for cell in cells(line, delimiter) if cell != line]
    # A cell without an extension may be a row's number, so those count only where it is alone.
    named = [cell for cell in found if split_path(cell)[2][:1].isalpha()]
    if re.fullmatch(r"\S+\.\w+ +\S+", line):  # a photo, then its mask or its class
        named.append(line.split()[0])
    for cell in named or found[:1]:
        if cell and (photo := locator.listed(cell, path)):
            return photo
    return None


def list_files(listing: Listing, photos: list[str]) -> dict[str, str]:
    """The split of each file such as `train.txt`, in the usual places if any is there."""
    for extension in ("txt", "csv"):
        files = {
            f: split for f in listing.texts[extension] if (split := split_named(split_path(f)[1]))
        }
        labelled = set(map(key_of, photos)) if files else set()  # test_1.jpg has YOLO's test_1.txt
        if files := {file: split for file, split in files.items() if key_of(file) not in labelled}:
            usual = [file for file in files if fold(split_path(file)[0]) in _LIST_FOLDERS]
            return {file: files[file] for file in usual or files}
    return {}


def own_splits(lists: Mapping[str, str], locator: Locator) -> dict[str, set[str]]:
    """The photos in lists such as `train.txt`, or else in folders such as `train/`."""
    by_folder: dict[str, set[str]] = defaultdict(set)
    for photo in locator.photos:
        if split := folder_split(photo):
            by_folder[split].add(photo)
    by_list: dict[str, set[str]] = defaultdict(set)
    for file, split in lists.items():
        by_list[split] |= read_list(locator.root / file, locator)
    return dict(by_folder) | {split: photos for split, photos in by_list.items() if photos}


def checked_split(name: str, splits: Mapping[str, object], where: str) -> str:
    split = split_named(name)
    if split is None or split not in splits:
        known = f"its splits are {', '.join(splits)} and all" if splits else "it has none"
        raise DatasetError(f"{where} has no split {name!r}: {known}")
    return split


def repeats(training: Iterable[Path], held_out: Collection[Path]) -> set[Path]:
    """The training photos that are held out too: the same file, a copy, or one of its crops."""
    sources = {match[1] for path in held_out if (match := _ROBOFLOW.fullmatch(path.name))}
    copies = list(training)
    crops = {p for p in copies if (match := _ROBOFLOW.fullmatch(p.name)) and match[1] in sources}
    # The cheaper tests come first, so that few files are read whole, and none for each pair.
    for trait in (_size, _middle, _digest):
        ours, theirs = _traits(copies, trait), _traits(held_out, trait)
        shared = set(ours.values()) & set(theirs.values())
        copies = [path for path, value in ours.items() if value in shared]
        held_out = [path for path, value in theirs.items() if value in shared]
    return crops.union(copies)


def _traits(paths: Iterable[Path], trait: Callable[[Path], object]) -> dict[Path, object]:
    found = {}
    for path in paths:
        with suppress(OSError):  # reported when the photo is read, as is an empty file
            if value := trait(path):
                found[path] = value
    return found


def _size(path: Path) -> int:
    return path.stat().st_size


def _middle(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(_size(path) // 2)
        return file.read(256)


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
