"""Work out which annotations a folder holds, and which photo each belongs to."""

import json
import logging
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from gpufacade.datasets.class_files import (
    Part,
    check_agreement,
    in_parts,
    read_class_file,
    readable_class_files,
)
from gpufacade.datasets.classes import BACKGROUND, BUILT_IN, ClassSet
from gpufacade.datasets.formats import Entry, Export, cmp, coco, labelme, masks, via, yolo
from gpufacade.datasets.locator import Locator, file_split
from gpufacade.datasets.names import describe, folder_role
from gpufacade.datasets.pairing import Pairing, one_to_one, pair, pair_with
from gpufacade.errors import DatasetError
from gpufacade.io.listing import Listing, beginning, fold, list_folder, some, split_path
from gpufacade.io.text import parsing

log = logging.getLogger(__name__)

_JSON_FORMATS = (coco, labelme, via)
_PROBES = 16
_OWN_CLASS_FILES = ("classes.csv", "_classes.csv", "labelmap.txt", "label_names.txt")
_OTHER_CLASS_FILES = ("classes.txt", "class_names.txt", "class_dict.csv")  # only compared
_UNREAD_FORMATS = {
    rb"<annotations[\s>]": "CVAT's XML",
    rb"<annotation[\s>]": "Pascal VOC's XML",
    rb'"(from_name|original_width|completed_by)"': "Label Studio's own JSON",
}


@dataclass(frozen=True)
class Discovery:
    listing: Listing
    photos: list[str]  # with the annotation files that stand in for the photos they hold
    export: Export
    classes: ClassSet | None


def discover(
    path: Path, classes: ClassSet | None, mask_folder: Path | None, exclude: list[Path]
) -> Discovery:
    """`path` is a folder, or the one annotation file to read."""
    listing = list_folder(path, exclude) if path.is_dir() else _around(path, exclude)
    pairing, mask_root = _pair(listing, mask_folder)
    locator = Locator(listing.root, pairing.photos)
    has_masks = bool(pairing.masks) and (path.is_dir() or mask_folder is not None)

    exports = []
    if not (has_masks and (classes or mask_folder)):
        exports = _json_exports(listing, locator, strict=not path.is_dir())
        exports.append(yolo.find(listing, locator, classes))
    boxes = cmp.find(listing, pairing.photos)
    notes = [note for export in exports for note in export.notes]
    orphans = [file for export in (*exports, boxes) for file in export.orphans]
    exports = [export for export in exports if export.entries]
    if has_masks and not exports:
        found = one_to_one(listing.root, pairing.masks)
        paths = {photo: mask_root / mask for photo, mask in found.items()}
        files = _class_files(listing, classes)
        meanings: dict[Path, ClassSet] = {}
        for part in in_parts(paths.values(), files, classes):
            meanings |= dict.fromkeys(part.annotations, _mask_classes(listing.root, part))
        _name_orphans(pairing.orphans + orphans)
        used = {*pairing.photos, *pairing.orphans, *found.values()}
        if not mask_folder and (views := [path for path in listing.pictures if path not in used]):
            log.info("Left out as further views of annotated photos: %s", some(views))
        export = _mask_export(paths, meanings, boxes)
        return Discovery(listing, pairing.photos, export, next(iter(meanings.values())))

    exports += [boxes] if boxes.entries else []
    if len(exports) > 1:
        examples = (f"{e.kind} ({next(iter(e.entries.values())).source.files[0]})" for e in exports)
        raise DatasetError(
            f"{path} has annotations in several formats, {' and '.join(examples)}: "
            "give the folder or the file of one"
        )
    _name_orphans(orphans)
    export = exports[0] if exports else Export("none", notes=notes + _unread(listing, orphans))
    export.names = [BACKGROUND, *export.names] if exports else []
    if has_masks:
        log.info(
            "%s: reading its %s annotations; --classes would read its masks", path, export.kind
        )
    photos = sorted({*pairing.photos, *export.entries})
    return Discovery(
        listing, photos, export, classes or (BUILT_IN["cmp"] if boxes.entries else None)
    )


def _name_orphans(files: list[str]) -> None:
    if files:
        log.warning("%d files of annotations have no photo: %s", len(files), some(files))


def _unread(listing: Listing, orphans: list[str]) -> list[str]:
    """What a user may have meant as annotations, and why it is none."""
    notes = [f"no photo has the name of {some(orphans)}"] if orphans else []
    for file in listing.texts["xml"][:_PROBES] + listing.texts["json"][:_PROBES]:
        start = beginning(listing.root / file, 4096)
        if kind := next((k for mark, k in _UNREAD_FORMATS.items() if re.search(mark, start)), None):
            notes.append(f"{file} is {kind}, which is not read: export COCO instead")
            break
    if named := [path for path in listing.pictures if describe(path).rank]:
        notes.append(
            f"what is named like a mask ({some(named)}) has no photo's name, is a JPEG or looks "
            "like a photo: see --masks"
        )
    return notes


def _around(file: Path, exclude: list[Path]) -> Listing:
    """The pictures near an annotation file, with no other annotations."""
    extension = split_path(file.name)[2]
    if extension not in ("json", "xml", "yaml", "yml"):
        raise DatasetError(f"{file} is neither a folder nor a JSON, YAML or XML annotation file")
    listing = list_folder(file.parent, exclude)
    if not listing.pictures and folder_role(file.parent.name)[1]:  # annotations/ beside images/
        listing = list_folder(file.parent.parent, exclude)
    texts = defaultdict(list, {extension: [file.relative_to(listing.root).as_posix()]})
    if extension in ("yaml", "yml"):
        texts["txt"] = listing.texts["txt"]
    return replace(listing, texts=texts)


def _pair(listing: Listing, mask_folder: Path | None) -> tuple[Pairing, Path]:
    root = listing.root
    if mask_folder is None or mask_folder == root:
        return pair(root, listing.pictures), root
    photos = pair(root, listing.pictures).photos
    if mask_folder.is_relative_to(root):
        inside = f"{mask_folder.relative_to(root).as_posix()}/"
        photos = [photo for photo in photos if not photo.startswith(inside)]
    pairing = pair_with(photos, list_folder(mask_folder, [root]).pictures)
    if not pairing.masks:
        raise DatasetError(f"no mask in {mask_folder} has the name of a photo in {root}")
    return pairing, mask_folder


def _class_files(listing: Listing, given: ClassSet | None) -> list[Path]:
    """The files that may say what masks mean. Without given classes, only the unmistakable."""
    names: tuple[str, ...] = _OWN_CLASS_FILES
    if given:
        names += (*_OTHER_CLASS_FILES, fold(Path(given.title).name))
    files = listing.texts["csv"] + listing.texts["txt"]
    return [listing.root / file for file in files if fold(posixpath.basename(file)) in names]


def _mask_classes(root: Path, part: Part) -> ClassSet:
    """What the part's masks mean, decided once for all of them."""
    paths = part.annotations
    probes = paths[:: -(-len(paths) // _PROBES)]
    classes = masks.with_one_reading(paths, part.given or _own_classes(root, part.files, probes))
    masks.check_palettes(probes, classes)
    for other in readable_class_files(part.files if part.given else ()):
        try:
            meanings = masks.meanings(probes, classes, masks.with_one_reading(probes, other))
        except DatasetError:  # it has two readings, and the given classes settle which
            continue
        check_agreement(classes, other, meanings, part.is_chosen)
    return classes


def _own_classes(root: Path, files: list[Path], mask_paths: list[Path]) -> ClassSet:
    sets = [read_class_file(file) for file in files]
    if sets and all(replace(other, title=sets[0].title) == sets[0] for other in sets):
        return sets[0]
    if sets:
        raise DatasetError(f"{some(files)} name different classes: choose one with --classes")
    fitting = masks.fitting_sets(mask_paths)
    advice = (
        f"their values would fit --classes {' or '.join(fitting)}; for other meanings give"
        if fitting
        else f"no built-in set ({', '.join(BUILT_IN)}) fits them, so give"
    )
    raise DatasetError(
        f"what the masks of {root} mean is not known: {advice} --classes FILE, "
        "a CSV with the columns name,index or name,r,g,b"
    )


def _mask_export(paths: dict[str, Path], meanings: dict[Path, ClassSet], boxes: Export) -> Export:
    sets = {classes.title: classes for classes in meanings.values()}
    export = Export("masks", list(dict.fromkeys(n for it in sets.values() for n in it.names)))
    export.files = [Path(title) for title in sets if title not in BUILT_IN]
    # Boxes name CMP's classes, so they are of no use with other names for the masks.
    objects = boxes.entries if set(boxes.names) <= set(export.names) else {}
    for photo, path in paths.items():
        drawn = objects[photo].source if photo in objects else None
        export.entries[photo] = Entry(photo, masks.MaskFile(path, meanings[path], drawn))
    return export


def _json_exports(listing: Listing, locator: Locator, strict: bool) -> list[Export]:
    exports = {reader: Export(reader.KIND) for reader in _JSON_FORMATS}
    missing = []
    for file in listing.texts["json"]:
        path = listing.root / file
        with parsing(path, "valid JSON"):
            document = json.loads(path.read_bytes())
        reader = next((reader for reader in _JSON_FORMATS if reader.claims(document)), None)
        if reader is None:
            if strict:
                raise DatasetError(f"{path} is not a COCO, LabelMe or VIA annotation file")
            continue
        with parsing(path, f"a {reader.KIND} file that can be read"):
            names, entries = reader.read(document, path)
        export = exports[reader]
        export.names += dict.fromkeys(names)
        if not entries:
            export.notes.append(f"{file} is {reader.KIND} and has 0 annotations")
        for entry in entries:
            if photo := _photo_of(entry, file, locator, reader is labelme):
                # A LabelMe file is named after its photo, not after a split.
                _add(export, photo, entry, None if reader is labelme else file_split(file))
            else:
                missing.append(entry.photo)
    for reader in (labelme, via):  # they have no order of their own
        exports[reader].names = sorted(
            set(exports[reader].names), key=lambda n: (fold(n), n.swapcase())
        )
    if missing:
        message = f"{len(missing)} annotated photos are not in {listing.root}: {some(missing)}"
        if not any(export.entries for export in exports.values()):
            raise DatasetError(f"{message}. Give a folder that holds the photos too")
        log.warning("%s", message)
    return list(exports.values())


def _photo_of(entry: Entry, file: str, locator: Locator, is_sidecar: bool) -> str | None:
    if not is_sidecar:
        return locator.annotated(entry.photo, file)
    # A photo and its file are often renamed together, and the name inside then is stale.
    own_name = split_path(file)[1]
    photo = locator.beside(file) or locator.annotated(entry.photo, file)
    return photo or locator.annotated(own_name, file) or (file if entry.embedded else None)


def _add(export: Export, photo: str, entry: Entry, split: str | None) -> None:
    if photo in export.entries:
        splits = [name for name, photos in export.splits.items() if photo in photos]
        if not split or not splits or split in splits:
            first, second = export.entries[photo].source.files[0], entry.source.files[0]
            cure = "remove one of its entries" if first == second else "give one file as DATA"
            raise DatasetError(f"{photo} is annotated in {first} and again in {second}: {cure}")
    if photo not in export.entries or split != "train":
        export.entries[photo] = entry
    if split:
        export.splits.setdefault(split, set()).add(photo)
