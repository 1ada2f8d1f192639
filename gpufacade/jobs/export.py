"""Turn a folder's labels into a data set that a labelling tool opens, for people to correct."""

import logging
import re
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gpufacade.backend import threads
from gpufacade.datasets.annotation import Canvas
from gpufacade.datasets.classes import ClassSet
from gpufacade.datasets.formats import OutlinedPhoto, coco, labelme, masks, yolo
from gpufacade.errors import DatasetError, OutputError, PhotoError
from gpufacade.execution.runner import Progress
from gpufacade.facades.objects import WINDOW
from gpufacade.facades.outlines import outlines_of
from gpufacade.facades.result import COCO_INFO
from gpufacade.io.decoding import open_picture, orientation, upright_shape
from gpufacade.io.exif import may_tell_position
from gpufacade.io.listing import some
from gpufacade.io.photos import read_image
from gpufacade.jobs.export_files import Content, ExportFiles
from gpufacade.jobs.labelling import jpeg_of
from gpufacade.jobs.layout import LABELS, RECTIFIED
from gpufacade.jobs.ledger import Ledger, Record
from gpufacade.jobs.resume import Origin, digest_of
from gpufacade.models.model import FacadeModel

log = logging.getLogger(__name__)

_SUFFIXES = {"JPEG": ".jpg", "PNG": ".png"}  # of the formats that every tool opens


class _Task(NamedTuple):
    origin: Origin
    record: Record
    made_from: str  # when it was last exported, or ""
    file: str  # its name then, below the export's photos


class _Prepared(NamedTuple):
    made_from: str  # the digests of the photo and of its labels
    photo: OutlinedPhoto
    picture: Path | bytes  # the file to link, or an upright JPEG


class _File(NamedTuple):
    name: str
    content: Content
    photos: list[str]  # those that it annotates


def _file(name: str, content: bytes, *photos: str) -> _File:
    return _File(name, lambda: [content], list(photos))


class Exporter:
    """Make one before the labelling, so that what is in the way is found before the long work."""

    def __init__(self, ledger: Ledger, kind: str, model: FacadeModel) -> None:
        self._ledger, self._kind, self._files = ledger, kind, ExportFiles(ledger)
        self._images = "JPEGImages" if kind == "masks" else "images"
        self._window_classes = model.roles.window
        self._names, self._colours = model.class_names, model.colours.tolist()
        if kind == "masks" and (awkward := [n for n in self._names if ":" in n or n[0] == "#"]):
            raise OutputError(
                f"labelmap.txt cannot name the class {awkward[0]!r}, as it gives ':' and '#' other "
                "meanings: export another format"
            )
        by_colour = dict(zip(map(tuple, self._colours), self._names, strict=True))
        self._classes = ClassSet("the model", self._names, dict(enumerate(self._names)), by_colour)
        self._settings = {"format": kind, "classes": list(self._names), "colours": self._colours}
        self._corrected = self._find_corrected()
        if self._corrected and ledger.note("export") != self._settings:
            raise OutputError(
                f"{self._files.folder} holds your corrections ({some(self._corrected)}) in another "
                "format or for other classes: move that folder away first"
            )

    def run(self, progress: Progress | None) -> None:
        ledger, files = self._ledger, self._files
        files.mark()
        if ledger.note("export") != self._settings:
            ledger.forget_outlined(ledger.outlined_states())
            ledger.set_note("export", self._settings)
        self._corrected = self._find_corrected()  # the user may have worked on during the labelling
        if self._corrected:
            log.info("Kept as you corrected them: %s", some(self._corrected))
        kept = {photo for name in self._corrected for photo in files.known[name].photos}
        self._update_photos(kept, progress)

        states = ledger.outlined_states()
        wanted = {f"{self._images}/{file}" for _, file in states.values()}
        for name, content, photos in self._contents(sorted(states.keys() - kept), sorted(states)):
            files.write(name, content, photos)
            wanted.add(name)
        for name in files.known.keys() - wanted:
            files.remove(name)

    def _find_corrected(self) -> list[str]:
        annotations = (name for name, entry in self._files.known.items() if entry.photos)
        return sorted(filter(self._files.is_corrected, annotations))

    def _update_photos(self, kept: set[str], progress: Progress | None) -> None:
        """Outline and link each new or changed photo. Corrected ones stay as they are."""
        ledger, states = self._ledger, self._ledger.outlined_states()
        origins = [origin for origin in ledger.sources() if origin.name not in kept]
        gone = states.keys() - kept - {origin.name for origin in origins}
        ledger.forget_outlined(gone)
        # Their files go first, since a new photo may need such a name for a folder.
        annotations = [n for n, e in self._files.known.items() if e.photos and gone >= {*e.photos}]
        for name in (*annotations, *(f"{self._images}/{states[name][1]}" for name in gone)):
            self._files.remove(name)
        tasks = (
            _Task(origin, ledger.record(origin.name), *states.get(origin.name, ("", "")))
            for origin in origins
        )
        report = progress or (lambda *_: None)
        report("Exporting", 0, len(origins))
        for done, prepared in enumerate(threads.stream(self._prepare, tasks)):
            name = origins[done].name
            if isinstance(prepared, Exception):
                log.warning("not exported: %s", prepared)
                ledger.forget_outlined([name])
            elif prepared is not None:
                image = f"{self._images}/{prepared.photo.file}"
                if isinstance(prepared.picture, Path):
                    self._files.link(image, prepared.picture)
                elif self._files.remove(image):
                    self._files.write(*_file(image, prepared.picture))
                ledger.enter_outlined(name, prepared.made_from, prepared.photo)
            report("Exporting", done + 1, len(origins))

    def _prepare(self, task: _Task) -> _Prepared | PhotoError | DatasetError | None:
        """None if the photo is exported already. It runs on any thread."""
        origin, labels = task.origin, self._ledger.picture(LABELS, task.origin.name)
        made_from = f"{origin.digest} {origin.recipe} {digest_of([labels])}"
        if made_from == task.made_from and (self._files.folder / self._images / task.file).exists():
            return None
        path = Path(origin.path)
        if task.record.rectified:
            path = self._ledger.picture(RECTIFIED, origin.name)
        elif not origin.is_unchanged():
            return PhotoError(f"{path} is gone, or has changed since it was labelled")
        try:
            # Tools disagree about EXIF rotations, so a turned photo is saved upright. An export
            # is made to be uploaded, so a photo with a position is saved without its tags.
            with open_picture(path) as opened:
                is_plain = orientation(opened) == 1 and opened.mode in ("RGB", "RGBA", "L", "P")
                canvas = Canvas(path, upright_shape(opened))
                can_link = is_plain and not may_tell_position(opened)
                suffix = _SUFFIXES.get(str(opened.format)) if can_link else None
            picture = path if suffix else jpeg_of(read_image(path), quality=95)
            # Read as any mask is, since the user may have edited it.
            lookup = dict(zip(self._names, count()))
            class_map = masks.MaskFile(labels, self._classes).read(canvas, lookup).class_map
        except (PhotoError, DatasetError) as error:
            return error
        outlines = []
        if self._kind != "masks":
            objects = task.record.objects
            windows = [it["segmentation"][0] for it in objects if it["category_id"] == WINDOW]
            outlines = outlines_of(class_map, self._window_classes, windows, task.record.view_share)
        photo = OutlinedPhoto(self._stem(origin.name) + (suffix or ".jpg"), *canvas.shape, outlines)
        return _Prepared(made_from, photo, picture)

    def _stem(self, name: str) -> str:
        """Ultralytics finds a photo's labels by the last folder `images` in its path. So a folder
        of the user's with that name becomes `images_`, and one with that name `images__`."""
        return re.sub(r"(?<![^/])(images_*)/", r"\1_/", name) if self._kind == "yolo" else name

    def _contents(self, fresh: list[str], everything: list[str]) -> Iterator[_File]:
        """The annotations of the photos that nobody has corrected, and the files about them all."""
        ledger, names = self._ledger, self._names
        if self._kind == "coco":
            # Photos that come after a correction get a file of their own.
            files = (f"annotations/instances_{n if n > 1 else 'default'}.json" for n in count(1))
            free = next(name for name in files if not self._files.is_corrected(name))
            if fresh:
                content = partial(coco.written, COCO_INFO, names, fresh, ledger.outlined)
                yield _File(free, content, fresh)
        elif self._kind == "labelme":
            yield _file("labels.txt", labelme.class_file(names))
            for name in fresh:
                yield _file(
                    f"images/{name}.json", labelme.written(ledger.outlined(name), names), name
                )
        elif self._kind == "yolo":
            yield _file("data.yaml", yolo.class_file(names))
            for name in fresh:
                yield _file(
                    f"labels/{self._stem(name)}.txt", yolo.written(ledger.outlined(name)), name
                )
        else:
            yield _file("labelmap.txt", masks.class_file(names, self._colours))
            listed = "".join(f"{name}\n" for name in everything)
            yield _file("ImageSets/Segmentation/default.txt", listed.encode())
            for name in fresh:
                mask = ledger.picture(LABELS, name).read_bytes()
                yield _file(f"SegmentationClass/{name}.png", mask, name)
