"""Tell masks from photos, and pair them by name, in time linear in their number."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from gpufacade.errors import DatasetError, PhotoError
from gpufacade.io.decoding import decode, open_picture
from gpufacade.io.listing import LOSSLESS, PICTURES, fold, some, split_path

Key: TypeAlias = tuple[tuple[str, ...], str]

_MASK = "masks?|labels?|annotations?|annots?|anns?|gt|groundtruth|truth|segs?|segmentations?"
_PHOTO = "images?|imgs?|photos?|pictures?|jpe?gs?|rgb"
_FILLER = "ground|class|semantic|dir|png"
_WORD_BREAK = re.compile(r"[\s_.\-]+|(?<=[a-z])(?=[A-Z])|(?<=JPEG)|(?<=[a-z])(?=annot)")
_MASK_AFFIX = re.compile(rf"^(?:{_MASK})(?:[ _.\-]|$)|(?:[ _.\-](?:{_MASK}))+$")
_PHOTO_EXTENSION = re.compile(rf"\.(?:{'|'.join(sorted(PICTURES))})$")  # a.jpg.png annotates a.jpg
_PHOTO_AFFIX = re.compile(rf"^(?:{_PHOTO})(?:[ _.\-]|$)|[ _.\-](?:{_PHOTO})$")
_PROBES = 16


@dataclass(frozen=True)
class Pairing:
    photos: list[str]
    masks: dict[str, list[str]]  # of each photo that has any
    orphans: list[str]  # masks with no photo


class _Picture(NamedTuple):
    path: str
    key: Key
    rank: int  # how much its path says "mask"; of pictures with one key, the lowest are photos
    style: tuple[str, int, str]  # shared by pictures that are stored alike


@lru_cache(maxsize=1024)
def folder_role(folder: str) -> tuple[tuple[str, ...], bool]:
    """A folder without words such as `images` and `masks`, and whether it says it holds masks."""
    parts, holds_masks = [], False
    for part in folder.split("/"):
        words = [fold(word) for word in _WORD_BREAK.split(part) if word]
        if any(re.fullmatch(f"{_MASK}|{_PHOTO}", word) for word in words):
            holds_masks = any(re.fullmatch(_MASK, word) for word in words)
            words = [w for w in words if not re.fullmatch(f"{_MASK}|{_PHOTO}|{_FILLER}", w)]
        if words:
            parts.append("_".join(words))
    return tuple(parts), holds_masks


def key_of(path: str) -> Key:
    """What a photo shares with a file that annotates it, in the usual layouts."""
    folder, stem, _ = split_path(path)
    return folder_role(folder)[0], fold(stem)


def _describe(path: str) -> _Picture:
    folder, stem, extension = split_path(path)
    parts, holds_masks = folder_role(folder)
    stem = fold(stem)
    bare = _MASK_AFFIX.sub("", stem) if holds_masks or extension in LOSSLESS else stem
    rank = holds_masks + 2 * (bare != stem)
    bare = _PHOTO_EXTENSION.sub("", bare) if rank else bare
    return _Picture(path, (parts, bare), rank, (folder, rank, extension))


def pair(root: Path, paths: list[str]) -> Pairing:
    """Sort the pictures below `root` into photos and their masks."""
    pictures = [_describe(path) for path in paths]
    photo_keys = {picture.key for picture in pictures if not picture.rank}
    for place, picture in enumerate(pictures):
        # What looked like a mask's affix may be part of its photo's name, as in `ann_01.jpg`.
        is_lone_mask = folder_role(picture.style[0])[1] and picture.key not in photo_keys
        if is_lone_mask and (whole := key_of(picture.path)) in photo_keys:
            pictures[place] = picture._replace(key=whole)
    groups: dict[Key, list[_Picture]] = defaultdict(list)
    for picture in pictures:
        groups[picture.key].append(picture)
    beside = _masks_beside_photos(root, groups.values())

    masks: dict[str, list[str]] = {}
    lone_photos: list[str] = []
    lone_masks: dict[Key, list[str]] = {}
    for key, group in groups.items():
        lowest = min(picture.rank for picture in group)
        found = [p.path for p in group if p.rank > lowest or p.path in beside]
        if found:
            masks.update((p.path, found) for p in group if p.path not in found)
        elif lowest:
            lone_masks[key] = [picture.path for picture in group]
        else:
            lone_photos += [picture.path for picture in group]
    masks |= _pair_loosely(lone_photos, lone_masks)

    paired = {mask for found in masks.values() for mask in found}
    styles = {p.style for p in pictures if p.path in paired and p.rank}
    styles -= {p.style for p in pictures if p.path in masks}
    stems = {p.key[1] for p in pictures if p.path in masks}
    photos: list[str] = []
    orphans: list[str] = []
    for picture in pictures:
        if picture.path in paired:
            continue
        # Such as a photo's mask of instances, beside its mask of classes.
        is_further_mask = picture.rank and picture.style[2] in LOSSLESS and picture.key[1] in stems
        if picture.style in styles:
            orphans.append(picture.path)
        elif picture.path in masks or not is_further_mask:
            photos.append(picture.path)
    return Pairing(photos, masks, orphans)


def pair_with(photos: list[str], paths: list[str]) -> Pairing:
    """Pair photos with the pictures of a folder that is known to hold their masks."""
    by_key: dict[Key, list[str]] = defaultdict(list)
    for path in paths:
        parts, stem = key_of(path)
        for name in {stem, _PHOTO_EXTENSION.sub("", _MASK_AFFIX.sub("", stem))}:
            by_key[parts, name].append(path)
    masks = {photo: by_key[key] for photo in photos if (key := key_of(photo)) in by_key}
    known = {key_of(photo)[0] for photo in photos}
    for flat in (False, True):  # at last by name alone, for masks whose folder has no photos
        taken = {mask for found in masks.values() for mask in found}
        free: dict[Key, list[str]] = defaultdict(list)
        for (parts, stem), found in by_key.items():
            if found[0] not in taken:
                free[() if flat and parts not in known else parts, stem] += found
        masks |= _pair_loosely([photo for photo in photos if photo not in masks], free)
    taken = {mask for found in masks.values() for mask in found}
    return Pairing(photos, masks, [path for path in paths if path not in taken])


def _pair_loosely(photos: list[str], masks: dict[Key, list[str]]) -> dict[str, list[str]]:
    """Pair where masks lie in fewer folders than photos, or `img_1` goes with `mask_1`."""
    if not masks:
        return {}
    found = {photo: next(filter(None, map(masks.get, _loose_keys(photo))), []) for photo in photos}
    return {photo: paths for photo, paths in found.items() if paths}


def _loose_keys(photo: str) -> Iterator[Key]:
    parts, stem = key_of(photo)
    for name in (stem, _PHOTO_AFFIX.sub("", stem)):
        for depth in range(len(parts), -1, -1):
            yield parts[:depth], name
            yield parts[len(parts) - depth :], name


def _masks_beside_photos(root: Path, groups: Iterable[list[_Picture]]) -> set[str]:
    """Only its content tells whether `a.png` beside `a.jpg` is a mask or another photo."""
    by_style: dict[object, list[str]] = defaultdict(list)
    for group in groups:
        lowest = min(picture.rank for picture in group)
        twins = [picture for picture in group if picture.rank == lowest]
        if len(twins) > 1:
            odds = [(p.style[2] in LOSSLESS) + (p.style[2] == "png") for p in twins]
            for picture, own in zip(twins, odds, strict=True):
                if own > min(odds):
                    by_style[picture.style].append(picture.path)
    masks: set[str] = set()
    for paths in by_style.values():
        probes = paths[:: -(-len(paths) // _PROBES)]
        verdicts = {path: _looks_like_mask(root / path) for path in probes}
        if set(verdicts.values()) - {None} == {True}:
            masks.update(paths)
        elif True in verdicts.values():
            masks.update(path for path in paths if _looks_like_mask(root / path))
    return masks


def _looks_like_mask(path: Path) -> bool | None:
    """Whether it is flat areas of a few values; None if it is blank or cannot be read."""
    try:
        with open_picture(path) as picture:
            image = decode(picture)
            values = np.asarray(image if len(image.getbands()) == 1 else image.convert("RGBA"))
    except PhotoError:
        return None
    rows = values[:: max(1, len(values) // 64)]
    if rows.ndim == 3:
        rows = rows.view(np.uint32)[..., 0]
    counts = np.sort(np.unique(rows, return_counts=True)[1])
    if len(counts) == 1:
        return None
    changes = np.count_nonzero(rows[:, 1:] != rows[:, :-1])
    return bool(counts[-32:].sum() >= 0.9 * rows.size and changes <= 0.25 * rows.size)


def sidecars(root: Path, photos: list[str], files: list[str]) -> dict[str, str]:
    """For each photo that has one, the file of its name beside it or in a folder of labels."""
    by_key: dict[Key, list[str]] = defaultdict(list)
    for file in files:
        by_key[key_of(file)].append(file)
    found = {photo: by_key[key] for photo in photos if by_key and (key := key_of(photo)) in by_key}
    return one_to_one(root, found)


def one_to_one(root: Path, annotations: dict[str, list[str]]) -> dict[str, str]:
    """Each photo's one annotation file; anything ambiguous is an error."""
    owners: dict[str, str] = {}
    inner_names = {_inner_name(photo) for photo in annotations}
    for photo, files in annotations.items():
        own = [file for file in files if _inner_name(file) == _inner_name(photo)]
        if own:  # then a file that is named exactly like another photo is that photo's
            files = own + [file for file in files if _inner_name(file) not in inner_names]
        if len(files) > 1:
            raise DatasetError(
                f"{root / photo} could be annotated by any of {some(files)}: "
                "remove the others or, for masks, name the right folder with --masks"
            )
        if owners.setdefault(files[0], photo) != photo:
            raise DatasetError(
                f"{files[0]} could annotate {root / owners[files[0]]} or {root / photo}: "
                "rename or remove one of the photos"
            )
    return {photo: file for file, photo in owners.items()}


def _inner_name(path: str) -> str:
    """`street/a` for both `images/street/a.jpg` and `labels/street/a.txt`."""
    return path.split("/", 1)[-1].rpartition(".")[0]
