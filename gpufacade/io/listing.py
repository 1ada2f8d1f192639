"""List the files below a folder, once and quickly. Paths here are strings with `/`."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gpufacade.errors import PhotoError
from gpufacade.io import layout
from gpufacade.io.decoding import HEADER_BYTES, format_of

log = logging.getLogger(__name__)

HIDDEN_STARTS = (".", "~$")  # of the names that a search passes over

LOSSLESS = frozenset({"png", "tif", "tiff", "bmp"})
PICTURES = LOSSLESS | {"jpg", "jpeg", "jpe", "jfif", "webp", "avif", "heic", "heif", "hif"}

# Many raw files begin as TIFF does, but Pillow would give only their thumbnail.
_UNREAD_PICTURES = frozenset(
    "3fr arw cr2 cr3 dng erf gif iiq jp2 jxl nef nrw orf pef psd raf rw2 sr2 srw".split()  # noqa: SIM905
)
_VIDEOS = frozenset(
    "360 3gp avi flv insv lrv m2ts m4v mkv mov mp4 mpeg mpg mts ts webm wmv".split()  # noqa: SIM905
)
_TEXTS = frozenset({"csv", "json", "labels", "names", "txt", "xml", "yaml", "yml"})
_LEFTOVERS = frozenset({"bak", "crdownload", "msk", "old", "orig", "ovr", "part", "thm", "tmp"})
# Predictions must never be taken for photos, masks or annotations.
_RESULTS = frozenset({*layout.PICTURE_FOLDERS, *layout.TABLES})
# Deleted files, snapshots and thumbnails, as operating systems and network drives name them.
_SYSTEM_FOLDER = re.compile(
    r"[#@$~]_*(?:syno|recently-|share)?(?:recycle|snap(?:shot)?s?|trash|thumbs?|bin)(?:[ ._]?bin)?"
    r"|@(?:eadir|tmp|transcode|gmt-[\d.-]+)|recycler|recycle[ ._]?bin|trashbox"
    r"|__macosx|network trash folder|temporary items|system volume information|lost\+found",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Listing:
    """The files below `root`, relative to it and sorted."""

    root: Path
    pictures: list[str]
    texts: dict[str, list[str]]  # by extension; any may be looked up


def fold(text: str) -> str:
    """The text without the differences that some file systems and most people ignore."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def split_path(path: str) -> tuple[str, str, str]:
    """Folder, stem and lower-case extension."""
    folder, _, name = path.rpartition("/")
    stem, _, extension = name.rpartition(".")
    return (folder, stem, extension.lower()) if stem else (folder, name, "")


def some(items: Collection[object], limit: int = 3) -> str:
    """The first few items, for a message."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, islice(items, limit))) + more


def list_folder(root: Path, exclude: Iterable[Path] = ()) -> Listing:
    """Find pictures and text files, leaving out hidden files, backups and earlier results."""
    pictures, unread, videos = [], [], []
    texts: dict[str, list[str]] = defaultdict(list)
    barred = frozenset(os.path.realpath(path) for path in exclude)
    for path in sorted(_walk(os.fspath(root), "", barred)):
        extension = split_path(path)[2]
        if extension in PICTURES:
            pictures.append(path)
        elif extension in _TEXTS:
            texts[extension].append(path)
        elif extension in _UNREAD_PICTURES:
            unread.append(path)
        elif extension in _VIDEOS:
            videos.append(path)
        elif extension not in _LEFTOVERS and format_of(beginning(root / path, HEADER_BYTES)):
            pictures.append(path)
    if unread:
        log.warning("%s: left out pictures in formats that are not read: %s", root, some(unread))
    if videos:
        log.warning("%s: left out videos (save their frames as photos): %s", root, some(videos))
    return Listing(root, pictures, texts)


def _walk(folder: str, prefix: str, barred: frozenset[str]) -> Iterator[str]:
    try:
        with os.scandir(folder) as scan:
            entries = list(scan)
    except OSError as error:
        raise PhotoError(f"{folder} cannot be listed: {error.strerror}") from error
    if any(map(_marks_results, entries)):
        has_export = Path(folder, layout.EXPORT_FOLDER, layout.EXPORT_MARKER).exists()
        results = _RESULTS | {layout.EXPORT_FOLDER} if has_export else _RESULTS
        entries = [entry for entry in entries if entry.name not in results]
    barred |= {os.path.realpath(folder)}  # links are followed, but not in circles
    for entry in entries:
        name = entry.name
        if name.startswith(HIDDEN_STARTS) or name.endswith("~"):
            continue
        if entry.is_dir():
            if not _SYSTEM_FOLDER.fullmatch(name) and os.path.realpath(entry.path) not in barred:
                yield from _walk(entry.path, f"{prefix}{name}/", barred)
        elif entry.is_file() or entry.is_symlink():  # a broken link is reported when it is read
            yield prefix + name


def _marks_results(entry: os.DirEntry[str]) -> bool:
    if entry.name in layout.TABLE_MARKS:
        return layout.TABLE_MARKS[entry.name] in beginning(Path(entry.path), 256)
    return entry.name == layout.RESULTS_MARKER


def beginning(path: Path, size: int) -> bytes:
    """A file's first bytes; none if it cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""
