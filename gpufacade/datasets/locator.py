"""Find the photo that a list or an annotation file means by a path from another machine."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from gpufacade.datasets.pairing import folder_role
from gpufacade.errors import DatasetError
from gpufacade.io.listing import fold, some, split_path

_SPLIT = re.compile(r"(train|val|test)(?:ing|id|idation)?(?:_?(?:set|data|list|files|\d+))?")


def split_named(word: str) -> str | None:
    """`train`, `val` or `test`, for a name such as `valid` or `train2017`."""
    match = _SPLIT.fullmatch(fold(word))
    return match[1] if match else None


def folder_split(path: str) -> str | None:
    """The split that the innermost such folder above a file stands for."""
    parts = folder_role(split_path(path)[0])[0]
    return next(filter(None, map(split_named, reversed(parts))), None)


def file_split(path: str) -> str | None:
    """The split of an annotation file: `instances_val2017.json`, `valid/annotations.json`."""
    splits = set(filter(None, map(split_named, re.split(r"[\W_]+", split_path(path)[1]))))
    return folder_split(path) or (splits.pop() if len(splits) == 1 else None)


class Locator:
    """The photos below a root, by the ends of their paths."""

    def __init__(self, root: Path, photos: list[str]) -> None:
        self.root = root
        self.photos = photos
        self._exact = frozenset(photos)

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for photo in self.photos:
            for ending in _endings(fold(photo)):
                index[ending].append(photo)
                if split_path(ending)[2]:
                    index[ending.rpartition(".")[0]].append(photo)
        return index

    @cached_property
    def _folder_names(self) -> set[str]:
        folders = {split_path(photo)[0] for photo in self.photos}
        return {fold(posixpath.basename(f)) for f in folders if f and not folder_role(f)[1]}

    def listed(self, entry: str, source: Path) -> str | None:
        """The photo on a line of a list. Either path may be the end of the other."""
        path = normal(entry)
        if path in self._exact:
            return path
        if (beside := normal(f"{_below(self.root, source.parent)}/{path}")) in self._exact:
            return beside
        for depth, ending in enumerate(_endings(fold(path))):
            found = self._by_ending.get(ending, [])
            whole = [photo for photo in found if photo.count("/") == ending.count("/")]
            if found := whole or ([] if depth else found):
                return _only(found, entry, source)
        return None

    def beside(self, file: str) -> str | None:
        """The one photo in a file's folder that has its name, but for the extension."""
        found = self._by_ending.get(fold(file).rpartition(".")[0], [])
        found = [photo for photo in found if photo.count("/") == file.count("/")]
        return found[0] if len(found) == 1 else None

    def annotated(self, entry: str, source: str) -> str | None:
        """The photo that the annotation file `source` names; its folders may have moved."""
        folder, split, path = split_path(source)[0], file_split(source), normal(entry)
        if (beside := posixpath.normpath(posixpath.join(folder, path))) in self._exact:
            return beside
        # If its folder is still there, a photo of its name in another folder is another photo.
        home = fold(posixpath.basename(posixpath.dirname(beside)))
        for ending in _endings(fold(path)):
            found = self._by_ending.get(ending, [])
            if home in self._folder_names:
                found = [photo for photo in found if home in fold(photo).split("/")]
            if len(found) > 1:  # the nearest to the annotation file
                shared = [_shared_folders(photo, source) for photo in found]
                most = max(shared)
                found = [photo for photo, n in zip(found, shared, strict=True) if n == most]
            if split:
                own = [photo for photo in found if folder_split(photo) == split]
                found = own or [photo for photo in found if folder_split(photo) is None]
            if (usual := normal(posixpath.join(folder, "../images", path))) in found:
                return usual  # CVAT's layout, and that of `predict --export coco`
            if found:
                return _only(found, entry, self.root / source)
        return None


@lru_cache(maxsize=16)
def _below(root: Path, folder: Path) -> str:
    return folder.relative_to(root).as_posix() if folder.is_relative_to(root) else "."


def normal(entry: str) -> str:
    """A path as typed on any system, in its shortest form with `/`."""
    return posixpath.normpath(entry.replace("\\", "/"))


def _endings(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _shared_folders(first: str, second: str) -> int:
    pairs = zip(first.split("/")[:-1], second.split("/")[:-1], strict=False)
    return [*(a == b for a, b in pairs), False].index(False)


def _only(photos: list[str], entry: str, source: Path) -> str:
    if len(photos) > 1:
        raise DatasetError(f"{entry!r} in {source} could be any of {some(photos)}")
    return photos[0]
