"""Find the photo that a list or an annotation file means by a path from another machine."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from gpufacade.datasets.names import before_label_studio, exact_or_all, folder_role, loose
from gpufacade.errors import DatasetError
from gpufacade.io.listing import fold, some, split_path

_SPLIT = re.compile(
    r"(train|e?val|test)(?:ing|id|idation|uation)?(?:_?(?:set|data|list|files|\d+))?"
)


def split_named(word: str) -> str | None:
    """`train`, `val` or `test`, for a name such as `valid`, `eval` or `train2017`."""
    match = _SPLIT.fullmatch(fold(word))
    return match[1].removeprefix("e") if match else None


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
        self._paths = frozenset(photos)
        self._homes: dict[tuple[str, str | None], dict[str | None, list[str]]] = {}

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        """With and without the extension. A whole path is there with a leading `/`, too."""
        index = defaultdict(list)
        for photo in sorted(self.photos):
            for ending in _endings(f"/{loose(photo)}"):
                index[ending].append(photo)
                if split_path(ending)[2]:
                    index[ending.rpartition(".")[0]].append(photo)
        return index

    @cached_property
    def _folder_names(self) -> set[str]:
        folders = {split_path(photo)[0] for photo in self.photos}
        return {loose(posixpath.basename(f)) for f in folders if f and not folder_role(f)[1]}

    def listed(self, entry: str, source: Path) -> str | None:
        """The photo on a line of a list. Either path may be the end of the other."""
        path = _path_in(entry)
        for whole in (path, normal(f"{_below(self.root, source.parent)}/{path}")):
            if whole in self._paths:
                return whole
        for depth, ending in enumerate(_endings(loose(path).lstrip("/"))):
            found = self._by_ending.get(f"/{ending}")
            if found := found or (None if depth else self._by_ending.get(ending)):
                return _only(found, entry, source)
        return None

    def beside(self, file: str) -> str | None:
        """The one photo in a file's folder that has its name, but for the extension."""
        found = exact_or_all(self._by_ending.get(f"/{loose(file)}".rpartition(".")[0], []), file)
        return found[0] if len(found) == 1 else None

    def annotated(self, entry: str, source: str) -> str | None:
        """The photo that the annotation file `source` names; its folders may have moved."""
        split, path = file_split(source), _path_in(entry)
        if (beside := normal(posixpath.join(split_path(source)[0], path))) in self._paths:
            return beside
        # If its folder is still there, a photo of its name in another folder is another photo.
        home = loose(posixpath.basename(posixpath.dirname(beside)))
        for ending in _endings(loose(path)):
            found = self._at_home(ending, split).get(home if home in self._folder_names else None)
            if found:
                found = _nearest(found, source)
                own = [photo for photo in found if split and folder_split(photo) == split]
                return _only(exact_or_all(own or found, beside), entry, self.root / source)
        name = posixpath.basename(path)
        if (original := before_label_studio(name)) != name:
            return self.annotated(original.replace("%5C", "/"), source)
        return None

    def _at_home(self, ending: str, split: str | None) -> dict[str | None, list[str]]:
        """The photos with an ending that are in no other split: all, and by each folder's name."""
        if (ending, split) not in self._homes:
            homes = self._homes[ending, split] = defaultdict(list)
            for photo in self._by_ending.get(ending, []):
                if not split or folder_split(photo) in (split, None):
                    for home in {None, *loose(photo).split("/")[:-1]}:
                        homes[home].append(photo)
        return self._homes[ending, split]


@lru_cache(maxsize=16)
def _below(root: Path, folder: Path) -> str:
    return folder.relative_to(root).as_posix() if folder.is_relative_to(root) else "."


def normal(entry: str) -> str:
    """A path as typed on any system, in its shortest form with `/`."""
    return posixpath.normpath(entry.replace("\\", "/"))


def can_be_named(path: str) -> bool:
    """Whether a list or an annotation file that gives this path is taken to mean it."""
    return _path_in(path) == path == path.strip() and not re.search("[\r\n]", path)


def _path_in(entry: str) -> str:
    """Without a URL's query, or what Label Studio puts before a local file: `/data/…/?d=`."""
    return normal(re.sub(r"^.*?/\?d=|(?<=\w)\?\w[\w-]*=.*", "", entry))


def _endings(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _nearest(photos: list[str], file: str) -> list[str]:
    """Of sorted photos, those below the innermost folder around the file that has any."""
    while file := split_path(file)[0]:
        # "0" follows "/"
        if below := photos[bisect_left(photos, f"{file}/") : bisect_left(photos, f"{file}0")]:
            return below
    return photos


def _only(photos: Sequence[str], entry: str, source: Path) -> str:
    if len(photos) > 1:
        raise DatasetError(f"{entry!r} in {source} could be any of {some(photos)}")
    return photos[0]
