"""YOLO's text files: a line for each box or polygon, in fractions of the photo."""

import logging
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from gpufacade.datasets.annotation import Canvas
from gpufacade.datasets.class_files import (
    Part,
    check_agreement,
    in_parts,
    read_class_file,
    readable_class_files,
)
from gpufacade.datasets.classes import BUILT_IN, ClassSet
from gpufacade.datasets.drawing import Drawing, DrawingFile, Drawn
from gpufacade.datasets.formats import Entry, Export, OutlinedPhoto
from gpufacade.datasets.locator import Locator, normal, split_named
from gpufacade.datasets.names import before_label_studio
from gpufacade.datasets.pairing import one_to_one, sidecars
from gpufacade.datasets.splits import read_list
from gpufacade.errors import DatasetError
from gpufacade.geometry.shapes import Points, Runs, box, polygon, polygon_runs
from gpufacade.io.listing import Listing, beginning, fold, some, split_path
from gpufacade.io.text import parsing, read_lines, read_yaml

log = logging.getLogger(__name__)

_KIND = "YOLO"
_NUMBER = re.compile(r"[-+.,\de]+", re.IGNORECASE)


def find(listing: Listing, locator: Locator, classes: ClassSet | None) -> Export:
    export, root = Export(_KIND), listing.root
    files = sidecars(root, locator.photos, listing.texts["txt"])
    files |= _named_by_label_studio(listing, locator, files)
    unused = set(listing.texts["txt"]).difference(files.values())
    export.orphans = sorted(file for file in unused if _is_ours(root / file))
    if not any(_is_ours(root / file) for file in files.values()):
        if files and not any(beginning(root / file, 64).strip() for file in files.values()):
            export.notes.append(f"the {len(files):,} YOLO label files are all empty")
        return export

    settings = _settings(listing)
    own = [f for f in listing.texts["txt"] if fold(split_path(f)[1]) == "classes"]
    own += listing.texts["names"] + listing.texts["labels"]  # Darknet's, and Roboflow's for it
    export.files = [root / file for file in (*settings, *own)]
    if classes and classes.title in BUILT_IN and export.files:
        classes = None
    readers: dict[Path, partial[Drawing]] = {}
    for part in in_parts((root / file for file in files.values()), export.files, classes):
        names = _names(root, part)
        export.names += names.values()
        readers |= dict.fromkeys(part.annotations, partial(parse, names))
    for photo, file in files.items():
        export.entries[photo] = Entry(photo, DrawingFile(root / file, readers[root / file]))
    for file, document in settings.items():
        with parsing(root / file, "YOLO's settings"):
            export.splits |= dict(_splits(document, file, listing, locator))
    return export


def _names(root: Path, part: Part) -> Mapping[int, str]:
    """The class of each index, in that part of the data."""
    if part.given:
        names = part.given.by_index
        for other in readable_class_files(part.files):
            meanings = {i: (names[i], other.by_index[i]) for i in other.by_index if i in names}
            check_agreement(part.given, other, meanings, part.is_chosen)
        return names
    settings = [file for file in part.files if file.suffix.lower() in (".yaml", ".yml")]
    found = [read_class_file(file).by_index for file in settings or part.files]
    if not found:
        raise DatasetError(
            f"{root} has YOLO labels but no YAML file or classes.txt that names their "
            "classes: give the names with --classes FILE"
        )
    if any(names != found[0] for names in found):
        raise DatasetError(f"{some(part.files)} name different classes: give one as DATA")
    return found[0]


def _named_by_label_studio(
    listing: Listing, locator: Locator, paired: Mapping[str, str]
) -> dict[str, str]:
    """Its files of labels lie in one folder, and are named after the ends of the photos' URLs."""
    notes = [file for file in listing.texts["json"] if posixpath.basename(file) == "notes.json"]
    exports = {posixpath.join(split_path(file)[0], "labels") for file in notes}
    claims = defaultdict(list)
    for file in sorted(set(listing.texts["txt"]).difference(paired.values())):
        folder, stem, _ = split_path(file)
        if folder in exports or before_label_studio(stem) != stem:
            photo = locator.annotated(stem, file)
            if photo and photo not in paired:
                claims[photo].append(file)
    return one_to_one(listing.root, claims)


def parse(names: Mapping[int, str], path: Path) -> Drawing:
    objects = []
    with parsing(path, "a file of YOLO labels"):
        for number, line in read_lines(path):
            try:
                index, *values = map(float, line.split())
            except ValueError:
                raise ValueError(f"line {number} is not all numbers: {line[:60]!r}") from None
            if len(values) < 4 or not all(-0.5 <= value <= 1.5 for value in values):
                raise ValueError(f"line {number} is no box or polygon in fractions of the photo")
            if index not in names:
                raise ValueError(f"line {number} has the class {index:g}, which has no name")
            if len(values) < 6:  # a fifth value is a detector's confidence
                x, y, width, height = values[:4]
                points = box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            else:
                points = polygon(values[: len(values) // 2 * 2])
            objects.append(Drawn(names[int(index)], [partial(_scaled, points)]))
    return Drawing(path, objects)


def written(photo: OutlinedPhoto) -> bytes:
    """A photo's file of labels."""
    lines = []
    for class_index, points in photo.outlines:
        fractions = (f"{x / photo.width:.6f} {y / photo.height:.6f}" for x, y in points)
        lines.append(f"{class_index} {' '.join(fractions)}\n")
    return "".join(lines).encode()


def class_file(class_names: Sequence[str]) -> bytes:
    """Ultralytics insists on a validation split, so the same photos stand for both."""
    settings = {"train": "images", "val": "images", "names": dict(enumerate(class_names))}
    return yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode()


def _scaled(points: Points, canvas: Canvas) -> Runs:
    return polygon_runs(points * canvas.shape[::-1], canvas.shape)


def _is_ours(path: Path) -> bool:
    """Captions, notes and lists, too, lie beside photos as text files."""
    with suppress(DatasetError):  # a note may be in any encoding
        words = [word for _, line in read_lines(path)[:1] for word in line.split()[:5]]
        return len(words) == 5 and all(map(_NUMBER.fullmatch, words))
    return False


def _settings(listing: Listing) -> dict[str, Any]:
    """The YAML files that name classes."""
    documents = {
        f: read_yaml(listing.root / f) for f in listing.texts["yaml"] + listing.texts["yml"]
    }
    return {
        f: found for f, found in documents.items() if isinstance(found, dict) and "names" in found
    }


def _splits(
    document: Any, file: str, listing: Listing, locator: Locator
) -> Iterator[tuple[str, set[str]]]:
    """Its paths are often those of another machine, so only their ends need to match."""
    base = normal(document.get("path", "")).split("/")
    for key, value in document.items():
        photos: set[str] = set()
        if not (split := split_named(key)) or not value:
            continue
        for path in [value] if isinstance(value, str) else value:
            parts = normal(path).split("/")
            # Without the part that names the split, `test/images` would match every photo.
            last = max(
                (n for n, part in enumerate(parts) if split_named(part)), default=len(parts) - 1
            )
            for start in range(len(base) + last + 1):
                ending = posixpath.join(split_path(file)[0], *[*base, *parts][start:])
                if ending in listing.texts["txt"]:
                    found = read_list(listing.root / ending, locator)
                else:
                    found = {photo for photo in locator.photos if photo.startswith(f"{ending}/")}
                photos |= found
                if found:
                    break
        if photos:
            yield split, photos
        elif split != "test":  # exports name one whether or not they have it
            log.warning("%s: no photo found for %s: %s", listing.root / file, key, value)
