"""Find photos and name them."""

import hashlib
import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from gpufacade.datasets.pairing import pair
from gpufacade.errors import PhotoError
from gpufacade.io.files import PathLike
from gpufacade.io.listing import fold, list_folder, some, split_path

log = logging.getLogger(__name__)

_LONGEST_NAME = 251  # bytes; file systems allow 255, and results add an extension


class Photo(NamedTuple):
    path: Path  # absolute
    name: str  # relative, with `/`; unique even where letter case and Unicode form are ignored


def find_photos(paths: Iterable[PathLike], exclude: Iterable[PathLike] = ()) -> list[Photo]:
    """The given photos and those below the given folders, each once, without their masks.

    Folders in `exclude` are not entered. A path that does not exist raises `PhotoError`.
    """
    barred = [Path(path) for path in exclude]
    found: dict[str, str] = {}  # by absolute path, the path below the folder given
    roots = set()
    for path in map(Path, paths):
        if path.is_dir():
            root, below = path.resolve(), list_folder(path, barred).pictures
        elif path.exists():
            root, below = path.parent.resolve(), [path.name]
        else:
            raise PhotoError(f"{path} does not exist")
        roots.add(root)
        prefix = root.as_posix().rstrip("/")
        for name in below:
            found.setdefault(f"{prefix}/{name}", name)
    if not found:
        return []

    one_drive = len({root.drive for root in roots}) == 1
    top = Path(os.path.commonpath(list(roots))).as_posix().rstrip("/") + "/" if one_drive else ""
    pictures = {path[len(top) :]: name for path, name in found.items()}
    photos = pair(Path(top), list(pictures)).photos
    if masks := sorted(pictures.keys() - set(photos)):
        log.info("Left out %d masks or overlays: %s", len(masks), some(masks))
    names = unique_names([pictures[photo] for photo in photos], photos)
    return [Photo(Path(top + photo), name) for photo, name in zip(photos, names, strict=True)]


def unique_names(short: Sequence[str], long: Sequence[str]) -> list[str]:
    """Name each path by the plainest form, short or long, that collides with no other's.

    The long paths all differ.
    """

    def name(index: int, level: int) -> str:
        path = (short if level < 2 else long)[index].replace(":/", "/")  # a Windows drive
        if level in (0, 2) and split_path(path)[2]:
            path = path.rpartition(".")[0]
        elif level > 3:  # they differ only in letter case or Unicode form
            path += "~" + hashlib.sha256(os.fsencode(path)).hexdigest()[: 2 * level]
        path = unicodedata.normalize("NFC", os.fsencode(path).decode(errors="replace"))
        return shortened(path, _LONGEST_NAME)

    levels = [0] * len(short)
    names = [name(index, 0) for index in range(len(short))]
    while True:
        counts = Counter(map(fold, names))
        if len(counts) == len(names):
            return names
        for index, current in enumerate(names):
            if counts[fold(current)] > 1:
                levels[index] += 1
                names[index] = name(index, levels[index])


def shortened(path: str, most_bytes: int) -> str:
    """With a last part of at most that length, which a mark keeps apart from others."""
    folder, slash, last = path.encode().rpartition(b"/")
    if len(last) <= most_bytes:
        return path
    start = (folder + slash + last[: most_bytes - 13]).decode(errors="ignore")
    return f"{start}~{hashlib.sha256(last).hexdigest()[:12]}"
