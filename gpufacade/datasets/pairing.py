"""Tell masks from photos, and pair them by name, in time linear in their number."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gpufacade.datasets.names import (
    Key,
    Picture,
    describe,
    exact_or_all,
    folder_role,
    key_of,
    mask_stems,
    photo_stem,
)
from gpufacade.errors import DatasetError, PhotoError
from gpufacade.io.decoding import decode, open_picture
from gpufacade.io.listing import LOSSLESS, some

_PROBES = 16
_VERSION = re.compile(r"v\d+(_\d+)*")  # Mapillary Vistas has images/ beside v2.0/labels/


@dataclass(frozen=True)
class Pairing:
    photos: list[str]
    masks: dict[str, list[str]]  # of each photo that has any
    orphans: list[str]  # masks with no photo


def pair(root: Path, paths: list[str]) -> Pairing:
    """Sort the pictures below `root` into photos, their masks, and further views of them.

    A picture is a mask only if its path and its pixels both allow it.
    """
    pictures = [describe(path) for path in paths]
    masks = _named_masks(root, pictures)
    masks |= _masks_beside_photos(root, [p for p in pictures if p.path not in masks])
    further = _further(root, pictures, masks)
    photos = [path for path in paths if path not in masks and path not in further]
    candidates = [p for p in pictures if p.path in masks and p.path not in further]
    pairing = _match(photos, candidates, is_mask_folder=False)

    unpaired = set(pairing.orphans)
    paired = [p for p in candidates if p.path not in unpaired]
    styles, keys = {(p.folder, p.rank) for p in paired}, {p.key for p in paired}
    orphans = []
    for picture in (p for p in candidates if p.path in unpaired):
        if (picture.folder, picture.rank) in styles:
            orphans.append(picture.path)
        elif _lies_by(picture, keys):  # a further view, as in SegmentationObject/
            continue
        elif paired and folder_role(picture.folder)[1]:
            orphans.append(picture.path)
        else:  # it only sounds like a mask
            photos.append(picture.path)
    return replace(pairing, photos=sorted(photos), orphans=orphans)


def pair_with(photos: list[str], paths: list[str]) -> Pairing:
    """Pair photos with the pictures of a folder that is known to hold their masks."""
    keys = set(map(key_of, photos))
    masks = [p for p in map(describe, paths) if not p.is_further or key_of(p.path) in keys]
    return _match(photos, masks, is_mask_folder=True)


def _match(photos: list[str], pictures: list[Picture], is_mask_folder: bool) -> Pairing:
    by_key: dict[Key, list[str]] = defaultdict(list)
    for picture in pictures:
        parts, stem = key_of(picture.path)
        # In a folder of masks, what looks like an affix may be part of the name: `ann_01.jpg`.
        is_apart = is_mask_folder or not picture.rank or folder_role(picture.folder)[1]
        names = {*mask_stems(stem), stem}
        for name in names if is_apart else names - {stem}:
            by_key[parts, name].append(picture.path)
    masks = {photo: by_key[key] for photo in photos if (key := key_of(photo)) in by_key}
    known = {key_of(photo)[0] for photo in photos} if by_key else set()
    for is_last in (False, True):  # at last with fewer folders, for masks whose own has no photos
        taken = {mask for found in masks.values() for mask in found}
        free: dict[Key, list[str]] = defaultdict(list)
        for (parts, stem), found in by_key.items():
            if is_last and parts not in known:
                parts = tuple(p for p in parts if not (is_mask_folder or _VERSION.fullmatch(p)))
            if found[0] not in taken:
                free[parts, stem] += found
        masks |= _pair_loosely([photo for photo in photos if photo not in masks], free)
    taken = {mask for found in masks.values() for mask in found}
    return Pairing(photos, masks, [p.path for p in pictures if p.path not in taken])


def _pair_loosely(photos: list[str], masks: dict[Key, list[str]]) -> dict[str, list[str]]:
    """Pair where masks lie in fewer folders than photos, or `img_1` goes with `mask_1`."""
    if not masks:
        return {}
    found = {photo: next(filter(None, map(masks.get, _loose_keys(photo))), []) for photo in photos}
    return {photo: paths for photo, paths in found.items() if paths}


def _loose_keys(photo: str) -> Iterator[Key]:
    parts, stem = key_of(photo)
    for name in (stem, photo_stem(stem)):
        for depth in range(len(parts), -1, -1):
            yield parts[:depth], name
            yield parts[len(parts) - depth :], name


def _named_masks(root: Path, pictures: list[Picture]) -> set[str]:
    """Those whose paths say so, unless they look like photos: a folder may be Ann's."""
    plain_stems = {p.key[1] for p in pictures if not p.rank}
    highest = {p.key: p.rank for p in sorted(pictures, key=lambda p: p.rank) if not p.is_further}
    named = [
        p
        for p in pictures
        if p.rank
        # In `seg/`, `a.png` is the photo of `a_mask.png`, if no other picture can be.
        and (p.rank >= highest.get(p.key, 0) or p.key[1] in plain_stems)
        # Lossy masks are refused, so only the plainest word makes one of a JPEG.
        and (p.extension in LOSSLESS | {"webp"} or "mask" in p.path.lower())
    ]
    return _with_signs(root, named, least=1)


def _masks_beside_photos(root: Path, pictures: list[Picture]) -> set[str]:
    """Only its content tells whether `a.png` beside `a.jpg` is a mask or another photo."""
    keys = {p: key_of(p.path) for p in pictures}
    odds = {p: (p.extension in LOSSLESS) + (p.extension == "png") for p in pictures}
    lowest = {keys[p]: odds[p] for p in sorted(odds, key=odds.__getitem__, reverse=True)}
    return _with_signs(root, [p for p in pictures if odds[p] > lowest[keys[p]]], least=2)


def _further(root: Path, pictures: list[Picture], masks: set[str]) -> set[str]:
    """Other views of a photo: its overlay, or maps of instances and colours by its mask."""
    keys = {p.key for p in pictures if p.path in masks and not p.is_further}
    rest = [p for p in pictures if p.path not in masks]
    overlays = {p for p in rest if "overlays" in p.folder.split("/")}
    originals = Counter(photo_stem(p.key[1]) for p in rest if p not in overlays)
    by_masks = [
        p
        for p in rest
        if p.extension in LOSSLESS and (p.key in keys if p.is_further else _lies_by(p, keys))
    ]
    # Unless other pictures could be the photos, these are.
    folders = {p.folder for p in by_masks if originals[photo_stem(p.key[1])] > 1}
    previews = {p.path for p in pictures if p.is_further and p.path in masks and p.key in keys}
    photo_keys = {key_of(p.path) for p in rest} if previews else set()
    return (
        _with_signs(root, [p for p in by_masks if p.folder in folders], least=2)
        | {path for path in previews if key_of(path) not in photo_keys}
        | {p.path for p in overlays if originals[photo_stem(p.key[1])]}
    )


def _lies_by(picture: Picture, masks: set[Key]) -> bool:
    """As `instances/a.png` does by `labels/a.png`."""
    parts, stem = picture.key
    return (parts[:-1], stem) in masks and picture.key not in masks


def _with_signs(root: Path, pictures: Iterable[Picture], least: int) -> set[str]:
    """Those with that many signs of a mask. A few speak for all that are stored alike."""
    by_style: dict[object, list[str]] = defaultdict(list)
    for picture in pictures:
        style = picture.folder, picture.extension, picture.rank, picture.is_further
        by_style[style].append(picture.path)

    def verdict(path: str) -> bool | None:
        signs = _signs_of_mask(root / path)
        return None if signs is None else signs >= least

    found: set[str] = set()
    for paths in by_style.values():
        verdicts = set(map(verdict, paths[:: -(-len(paths) // _PROBES)])) - {None}
        if len(verdicts) > 1:
            found.update(path for path in paths if verdict(path) is not False)
        elif verdicts == {True} or (not verdicts and describe(paths[0]).rank):
            found.update(paths)
    return found


def _signs_of_mask(path: Path) -> int | None:
    """One for having few values and one for flat areas; None if it is blank or cannot be read."""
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
    return int(counts[-32:].sum() >= 0.9 * rows.size) + int(changes <= 0.25 * rows.size)


def sidecars(root: Path, photos: list[str], files: list[str]) -> dict[str, str]:
    """For each photo that has one, the file of its name beside it or in a folder of labels."""
    by_key: dict[Key, list[str]] = defaultdict(list)
    for file in files:
        by_key[key_of(file)].append(file)
    found = {photo: by_key[key] for photo in photos if by_key and (key := key_of(photo)) in by_key}
    return one_to_one(root, found)


def one_to_one(root: Path, annotations: dict[str, list[str]]) -> dict[str, str]:
    """Each photo's one annotation file; anything ambiguous is an error."""
    claims: dict[str, list[str]] = defaultdict(list)
    for photo, files in annotations.items():
        for file in files:
            claims[file].append(photo)
    chosen: dict[str, str] = {}
    for file, photos in claims.items():
        photo, *rivals = exact_or_all(photos, file)
        if rivals:
            raise DatasetError(
                f"{file} could annotate {root / photo} or {root / rivals[0]}: "
                "rename or remove one of the photos"
            )
        if chosen.setdefault(photo, file) != file:
            raise DatasetError(
                f"{root / photo} could be annotated by any of {some(annotations[photo])}: "
                "remove the others or, for masks, name the right folder with --masks"
            )
    return chosen
