"""What a file's path says: whether it is a mask, and which photo it goes with."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from gpufacade.io.listing import LOSSLESS, PICTURES, fold, split_path

Key: TypeAlias = tuple[tuple[str, ...], str]

# Cityscapes has leftImg8bit/…/a_leftImg8bit.png and gtFine/…/a_gtFine_labelIds.png.
_MASK = (
    "masks?|label(?:s|ids|trainids)?|annotations?|annots?|anns?|gt(?:fine|coarse)?|groundtruth"
    "|truth|segs?|segmentations?"
)
_PHOTO = "images?|imgs?|photos?|pictures?|jpe?gs?|rgb|(?:left)?img8bit"
_FILLER = "ground|class|semantic|dir|png"
_WORD_BREAK = re.compile(
    r"[\s_.\-]+|(?<=[a-z])(?=[A-Z])(?!Img8bit|(?<=gt)Fine|(?<=gt)Coarse)|(?<=JPEG)|(?<=[a-z])(?=annot)"
)
_MASK_SUFFIX = re.compile(rf"(?:[ _.\-](?:{_MASK}))+$")
_MASK_AFFIX = re.compile(rf"^(?:{_MASK})(?:[ _.\-]|$)|{_MASK_SUFFIX.pattern}")
_FURTHER_SUFFIX = re.compile(r"[ _.\-](?:colou?r|inst(?:ance)?s?(?:train)?(?:ids?)?|panoptic)$")
_PHOTO_EXTENSION = re.compile(rf"\.(?:{'|'.join(sorted(PICTURES))})$")  # a.jpg.png annotates a.jpg
_PHOTO_AFFIX = re.compile(rf"^(?:{_PHOTO})(?:[ _.\-]|$)|[ _.\-](?:{_PHOTO})$")
# `?d=` of a local file (Windows unzips it as `_d=`), or eight hexadecimal digits that are no date.
_LABEL_STUDIO_PREFIX = re.compile(r"^(?:[?_]?d=|(?:(?!(?:19|20)\d{6})[0-9a-f]{8}(?:-|__))+)")


class Picture(NamedTuple):
    path: str
    folder: str
    extension: str
    key: Key  # without a mask's affix
    rank: int  # how much its path says "mask"
    is_further: bool  # it names instances or a preview, rather than classes


def loose(name: str) -> str:
    """Equal for like names: in any letter case, and percent-encoded as in a URL or not."""
    return fold(unquote(name, errors="surrogateescape"))


def before_label_studio(name: str) -> str:
    """A file's name without what Label Studio puts before it."""
    return _LABEL_STUDIO_PREFIX.sub("", name)


@lru_cache(maxsize=1024)
def folder_role(folder: str) -> tuple[tuple[str, ...], bool]:
    """A folder without words such as `images` and `masks`, and whether it says it holds masks."""
    parts, holds_masks = [], False
    for part in folder.split("/"):
        words = _words(part)
        if _has_role(part):
            holds_masks = any(re.fullmatch(_MASK, word) for word in words)
            words = [w for w in words if not re.fullmatch(f"{_MASK}|{_PHOTO}|{_FILLER}", w)]
        if words:
            parts.append("_".join(words))
    return tuple(parts), holds_masks


def _words(folder_name: str) -> list[str]:
    return [fold(word) for word in _WORD_BREAK.split(unquote(folder_name)) if word]


@lru_cache(maxsize=1024)
def _has_role(folder_name: str) -> bool:
    return any(re.fullmatch(f"{_MASK}|{_PHOTO}", word) for word in _words(folder_name))


def key_of(path: str) -> Key:
    """What a photo shares with a file that annotates it, in the usual layouts."""
    folder, stem, _ = split_path(path)
    return folder_role(folder)[0], loose(stem)


def exact_name(path: str) -> str:
    """`street/a` for both `images/street/a.jpg` and `labels/street/a.txt`.

    Of like names, in every format, the exact one wins.
    """
    folder, stem, _ = split_path(path)
    parts = folder.split("/") if folder else []
    for place, part in enumerate(parts):
        if _has_role(part):
            parts[place : place + 1] = folder_role(part)[0]
            break
    return "/".join([*parts, stem])


def exact_or_all(photos: Sequence[str], path: str) -> Sequence[str]:
    """Those that a path names exactly, or else all these photos of like names."""
    if len(photos) < 2:
        return photos
    name = exact_name(path)
    return [photo for photo in photos if exact_name(photo) == name] or photos


def mask_stems(stem: str) -> list[str]:
    """What the photo of a mask may be called, shortest first: `1` or `ann_1` for `ann_1_mask`."""
    return [_PHOTO_EXTENSION.sub("", affix.sub("", stem)) for affix in (_MASK_AFFIX, _MASK_SUFFIX)]


def photo_stem(stem: str) -> str:
    return _PHOTO_AFFIX.sub("", stem)


def describe(path: str) -> Picture:
    folder, stem, extension = split_path(path)
    (parts, holds_masks), stem = folder_role(folder), loose(stem)
    plain = _FURTHER_SUFFIX.sub("", stem) if extension in LOSSLESS else stem
    has_affix = (holds_masks or extension in LOSSLESS) and bool(_MASK_AFFIX.search(plain))
    rank = holds_masks + 2 * has_affix
    key = parts, mask_stems(plain)[0] if rank else plain
    return Picture(path, folder, extension, key, rank, plain != stem)
