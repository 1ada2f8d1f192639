"""Turn a folder's labels into a data set that a labelling tool opens, for people to correct."""

import logging
import re
from collections.abc import Collection
from functools import cache
from itertools import count
from pathlib import Path

from gpufacade.backend import threads
from gpufacade.datasets.annotation import Canvas
from gpufacade.datasets.classes import ClassSet
from gpufacade.datasets.finding import Photo
from gpufacade.datasets.formats import Outline, OutlinedPhoto, coco, labelme, masks, yolo
from gpufacade.datasets.locator import can_be_named
from gpufacade.errors import DatasetError, OutputError, PhotoError
from gpufacade.execution.runner import Failure, Progress
from gpufacade.facades.objects import WINDOW
from gpufacade.facades.outlines import outlines_of
from gpufacade.facades.result import COCO_INFO
from gpufacade.io.encoding import bare_mask, bare_photo
from gpufacade.io.files import remove_unfinished
from gpufacade.io.layout import EXPORT_FOLDER, EXPORT_MARKER
from gpufacade.io.listing import HIDDEN_STARTS, some
from gpufacade.jobs.outputs import check_is_free
from gpufacade.jobs.predict.files import Content, State, in_pieces
from gpufacade.jobs.predict.folder import Done, Exported, Folder, Settings, failure_in_writing
from gpufacade.jobs.resume import digest_of

log = logging.getLogger(__name__)

# Where each format keeps a photo, without its suffix, and its annotation. COCO's file is shared.
_PLACES = {
    "coco": ("images/{}", ""),
    "labelme": ("images/{}", "images/{}.json"),
    "yolo": ("images/{}", "labels/{}.txt"),
    "masks": ("JPEGImages/{}", "SegmentationClass/{}.png"),
}


class Export:
    """Making one checks for what is in the way, so do that before the labelling too."""

    def __init__(self, folder: Folder, kind: str, settings: Settings) -> None:
        self._folder, self._files, self._kind, self._settings = folder, folder.files, kind, settings
        self._root, names = folder.out / EXPORT_FOLDER, settings.class_names
        if not (self._root / EXPORT_MARKER).exists():
            check_is_free(self._root)
        if kind == "masks" and (awkward := [n for n in names if ":" in n or n[0] == "#"]):
            raise OutputError(
                f"labelmap.txt cannot name the class {awkward[0]!r}, as it gives ':' and '#' other "
                "meanings: export another format"
            )
        self._entries = {name: Exported(*entry) for name, entry in folder.exported.items()}
        self._edited = self._find_edited()
        self._format = {"format": kind, "classes": names, "colours": settings.colours}
        if self._edited and folder.notes.get("export") != self._format:
            raise OutputError(
                f"{self._root} holds your corrections ({some(sorted(self._edited))}) in another "
                "format or for other classes: move that folder away first"
            )

    def write(self, names: Collection[str], progress: Progress | None) -> list[Failure]:
        """Make the export hold these photos, and any that the user has corrected."""
        folder, report = self._folder, progress or (lambda *_: None)
        self._root.mkdir(exist_ok=True)
        (self._root / EXPORT_MARKER).touch()  # so that searches for photos pass over it
        remove_unfinished(self._root)
        if folder.notes.get("export") != self._format:
            for name, entry in self._entries.items():
                self._enter(name, Exported(entry.source, entry.picture))
            folder.notes["export"] = self._format
        if self._edited:
            log.info("Kept as you corrected them: %s", some(sorted(self._edited)))
        corrected = {
            name for name, it in self._entries.items() if self._edited & {it.picture, it.annotation}
        }
        todo = {name: folder.photos[name] for name in sorted(names) if name not in corrected}
        # Outdated files go first, since a new photo may need such a name for a folder.
        others = self._entries.keys() - corrected
        self._drop([name for name in others if name not in todo or self._is_outdated(todo[name])])

        failures = []
        report("Exporting", 0, len(todo))
        for number, failure in enumerate(threads.stream(self._try_photo, todo.values()), 1):
            if failure:
                log.error("not exported: %s", failure.cause)
                failures.append(failure)
            report("Exporting", number, len(todo))
        self._drop([name for name, _ in failures if name in self._entries])
        class_files = self._class_files()
        self._files.write(class_files, keep_edited=class_files)
        if self._kind == "coco":
            self._write_coco()
        return failures

    def _find_edited(self) -> set[str]:
        state, entries = self._files.state, self._entries.values()
        states = {it.picture: state(it.picture, quick=True) for it in entries}
        states |= {path: state(path) for path in {it.annotation for it in entries} if path}
        return {path for path in states if states[path] is State.EDITED}

    def _places(self, name: str) -> tuple[str, str]:
        """Ultralytics finds a photo's labels by the last folder `images` in its path. So a folder
        of the user's with that name becomes `images_`, and one with that name `images__`."""
        if self._kind == "yolo":
            name = re.sub(r"(?<![^/])(images_*)/", r"\1_/", name)
        picture, annotation = (f"{EXPORT_FOLDER}/{it.format(name)}" for it in _PLACES[self._kind])
        return picture, "" if self._kind == "coco" else annotation

    def _is_outdated(self, done: Done) -> bool:
        entry = self._entries[done.origin.name]
        place = entry.picture.rpartition(".")[0]
        return (entry.source, place) != (done.source, self._places(done.origin.name)[0])

    def _enter(self, name: str, entry: Exported) -> None:
        self._entries[name] = self._folder.exported[name] = entry

    def _drop(self, names: Collection[str]) -> None:
        """Take photos out, and remove the unedited files that no photo has any longer."""
        folder, entries = self._folder, self._entries
        last = [entries[n].picture for n in names if not folder.has_original(n, entries[n].source)]
        self._files.set_aside(last, "exported photos whose originals are gone or have changed")
        for name in names:
            del entries[name], folder.exported[name], folder.outlines[name]
        used = {path for it in entries.values() for path in (it.picture, it.annotation)}
        unused = self._files.below(EXPORT_FOLDER) - used - self._class_files().keys()
        self._files.remove([name for name in unused if self._files.state(name) is not State.EDITED])

    def _try_photo(self, done: Done) -> Failure | None:
        """It runs on any thread."""
        try:
            self._write_photo(done)
        except DatasetError as error:  # in labels that the user has edited
            return Failure(done.origin.name, str(error))
        except Exception as error:
            return failure_in_writing(Photo(Path(done.origin.path), done.origin.name), error)
        return None

    def _write_photo(self, done: Done) -> None:
        name, state = done.origin.name, self._files.state
        labels = self._folder.out / done.pictures["labels"]
        (place, annotation), digest = self._places(name), digest_of([labels])
        entry, contents = self._entries.get(name), {}
        is_hidden = any(part.startswith(HIDDEN_STARTS) for part in name.split("/"))
        if is_hidden or (self._kind != "yolo" and not can_be_named(name)):
            raise PhotoError(f"{done.origin.path} could not be read back by that name: rename it")
        if not entry or state(entry.picture, quick=True) is not State.OURS:
            if not done.record["rectified"] and not done.origin.is_unchanged():
                raise PhotoError(f"{done.origin.path} is gone, or changed since it was labelled")
            suffix, content = bare_photo(self._folder.labelled_file(name))
            entry = Exported(done.source, place + suffix)
            path, contents[entry.picture] = self._folder.out / entry.picture, content
            if state(entry.picture) is State.EDITED and path.read_bytes() != content:
                raise PhotoError(f"{path} is in the way of {done.origin.path}: move it")
        elif entry.labels == digest and (not annotation or state(annotation) is State.OURS):
            return

        shape = done.record["height"], done.record["width"]
        outlines = self._outlines(done, labels, Canvas(Path(done.origin.path), shape))
        outlined = OutlinedPhoto(entry.picture.split("/", 2)[2], *shape, outlines)
        if self._kind == "coco":
            self._folder.outlines[name] = outlined
        elif self._kind == "labelme":
            contents[annotation] = labelme.written(outlined, self._settings.class_names)
        elif self._kind == "yolo":
            contents[annotation] = yolo.written(outlined)
        else:
            contents[annotation] = bare_mask(labels)
        self._files.write(contents, keep_edited=contents)
        self._enter(name, entry._replace(labels=digest, annotation=annotation))
        self._folder.ledger.commit()

    def _outlines(self, done: Done, labels: Path, canvas: Canvas) -> list[Outline]:
        """The labels are read as any mask is, since the user may have edited them."""
        *_, names, colours, roles = self._settings
        by_colour = {(r, g, b): name for (r, g, b), name in zip(colours, names, strict=True)}
        classes = ClassSet("the model", tuple(names), dict(enumerate(names)), by_colour)
        read = masks.MaskFile(labels, classes).read(canvas, dict(zip(names, count())))
        if self._kind == "masks":
            return []
        objects = self._folder.objects[done.origin.name]
        windows = [it["segmentation"][0] for it in objects if it["category_id"] == WINDOW]
        return outlines_of(read.class_map, roles["window"], windows, done.record["view_share"])

    def _class_files(self) -> dict[str, Content]:
        names, contents = self._settings.class_names, {}
        if self._kind == "labelme":
            contents["labels.txt"] = labelme.class_file(names)
        elif self._kind == "yolo":
            contents["data.yaml"] = yolo.class_file(names)
        elif self._kind == "masks":
            contents["labelmap.txt"] = masks.class_file(names, self._settings.colours)
            listed = "".join(f"{name}\n" for name in sorted(self._entries))
            contents["ImageSets/Segmentation/default.txt"] = listed.encode()
        return {f"{EXPORT_FOLDER}/{name}": content for name, content in contents.items()}

    def _write_coco(self) -> None:
        """Photos that come after a correction get a file of their own."""

        def outlined(name: str) -> OutlinedPhoto:
            file, height, width, outlines = self._folder.outlines[name]
            return OutlinedPhoto(file, height, width, [Outline(*it) for it in outlines])

        is_edited = cache(lambda path: bool(path) and self._files.state(path) is State.EDITED)
        fresh = sorted(name for name, it in self._entries.items() if not is_edited(it.annotation))
        if not fresh:
            return
        paths = (f"annotations/instances_{n if n > 1 else 'default'}.json" for n in count(1))
        free = next(it for it in (f"{EXPORT_FOLDER}/{path}" for path in paths) if not is_edited(it))
        pieces = coco.written(COCO_INFO, self._settings.class_names, fresh, outlined)
        self._files.write({free: in_pieces(pieces)})
        for name in fresh:
            self._enter(name, self._entries[name]._replace(annotation=free))
