"""A folder of results: its settings, its photos' records, and where their pictures lie."""

import os
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gpufacade.datasets.finding import shortened
from gpufacade.execution.runner import Failure, Named, failure_of
from gpufacade.io import layout
from gpufacade.io.listing import fold
from gpufacade.jobs.outputs import check_is_free, writing
from gpufacade.jobs.predict.files import Files, State
from gpufacade.jobs.predict.ledger import LEDGER, Ledger, NumberTable, Table
from gpufacade.jobs.predict.photo import Labelled, Record, Work
from gpufacade.jobs.resume import Origin

# The kinds of picture, besides `facade1`, `facade2` and so on.
PICTURES = {
    "labels": f"{layout.LABELS}/{{}}.png",
    "overlay": f"{layout.OVERLAYS}/{{}}.jpg",
    "plain": f"{layout.PLAIN}/{{}}.jpg",
    "thumbnail": f"{layout.THUMBNAILS}/{{}}.jpg",
    "rectified": f"{layout.RECTIFIED}/{{}}.jpg",  # what a migrated result may be of
}
_FACADE_NUMBER = re.compile(r"(?<=_facade)\d+(?=\.jpg$)")
_LONGEST_STEM = 236  # bytes, which leaves room for the rest within a file name's 255


class Settings(NamedTuple):
    """How the folder's photos are labelled. With these, tables and exports need no model."""

    model: str  # a bundled model's name or a file's; empty if unknown
    fingerprint: str
    projection: str
    class_names: list[str]
    colours: list[list[int]]
    roles: dict[str, Sequence[int]]  # the fields of `Roles`


class Done(NamedTuple):
    """A photo that has been labelled."""

    origin: Origin
    work: Work
    record: Record
    pictures: dict[str, str]  # their paths from the folder, by kind

    @property
    def source(self) -> str:
        """Tells the picture that was labelled from any other."""
        return self.origin.digest + (" rectified" if self.record["rectified"] else "")


class Exported(NamedTuple):
    """A photo of the export. Paths are from the folder."""

    source: str  # that of `Done`, when the picture was copied
    picture: str
    labels: str = ""  # the digest of the labels that the annotation was made from
    annotation: str = ""


class Folder:
    def __init__(self, out: Path, ledger: Ledger) -> None:
        self.out, self.ledger, self.files = out, ledger, Files(out, ledger)
        self.notes, self._photos = Table(ledger, "notes"), Table(ledger, "photos")
        self.objects = NumberTable(ledger, "objects")  # COCO's annotations, by photo
        self.exported, self.outlines = Table(ledger, "exported"), Table(ledger, "outlines")

    @property
    def settings(self) -> Settings:
        return Settings(**self.notes["settings"])

    @cached_property
    def photos(self) -> dict[str, Done]:
        """By name. Change it only with `enter` and `forget`."""
        return {
            name: Done(Origin.parse(origin, self.out), Work(*work), *rest)
            for name, (origin, work, *rest) in self._photos.items()
        }

    def enter(self, done: Done) -> None:
        self.photos[done.origin.name] = done
        self._photos[done.origin.name] = done.origin.dump(self.out), *done[1:]

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            del self.photos[name], self._photos[name], self.objects[name]

    def save(self, origin: Origin, work: Work, labelled: Labelled) -> None:
        """Write a photo's pictures, and enter it."""
        (digest, record, pictures, objects), name = labelled, origin.name
        paths, before = {kind: picture_path(kind, name) for kind in pictures}, self.photos.get(name)
        # An edited label always stays. Another picture does if it still shows the same facades,
        # and is known to have been edited: a migrated one has no digest.
        keep = [paths["labels"]]
        if before and before.work.given == work.given:
            keep += [it for it in paths.values() if self.files.entries.get(it, [None])[0]]
        self.files.write({paths[kind]: content for kind, content in pictures.items()}, keep)
        self.objects[name], self.notes["labelled"] = objects, date.today().isoformat()
        if record["facades"] == []:  # so it lacks none of their pictures
            work = work._replace(rectify=True)
        self.enter(Done(origin._replace(digest=digest), work, record, paths))
        self.ledger.commit()

    def has_pictures(self, done: Done, asked: Work) -> bool:
        """Whether those of a photo's pictures that a run asks for are whole."""
        kinds = set(done.pictures)
        if not asked.overlays:
            kinds -= {"overlay", "plain"}
        if not asked.rectify and not done.work.corners:
            kinds &= PICTURES.keys()  # which leaves out the upright facades
        states = {self.files.state(done.pictures[kind], quick=True) for kind in kinds}
        return states <= {State.OURS, State.EDITED}

    def labelled_file(self, name: str) -> Path:
        """The picture that a photo's labels are of."""
        origin, _, _, pictures = self.photos[name]
        return self.out / pictures["rectified"] if "rectified" in pictures else Path(origin.path)

    def has_original(self, name: str, source: str) -> bool:
        """If not, an exported picture with that source is the last copy of its photo."""
        done = self.photos.get(name)
        return bool(done and done.source == source and done.origin.is_unchanged())

    def sweep(self) -> None:
        """Remove the pictures that no photo has any longer."""
        used = {path for done in self.photos.values() for path in done.pictures.values()}
        self.files.remove(self.files.below(*layout.PICTURE_FOLDERS) - used)

    def strangers(self, names: Collection[str]) -> list[str]:
        """The files that are not entered, but lie where these photos' pictures would."""

        def place(path: str) -> str:
            return fold(_FACADE_NUMBER.sub("1", path))

        if not names:
            return []
        places = {place(picture_path(kind, it)) for it in names for kind in (*PICTURES, "facade1")}
        entered = set(map(fold, self.files.entries))
        present = (
            Path(below, file).relative_to(self.out).as_posix()
            for folder in layout.PICTURE_FOLDERS
            for below, _, files in os.walk(self.out / folder)
            for file in files
        )
        return [path for path in present if fold(path) not in entered and place(path) in places]


@contextmanager
def open_ledger(out: Path) -> Iterator[Ledger]:
    """Take a folder for one run, unless another run has it or the user's files are in the way."""
    with writing(out):
        if not (out / LEDGER).exists():
            for name in (*layout.PICTURE_FOLDERS, layout.SUMMARY, layout.OBJECTS):
                check_is_free(out / name)
        (out / LEDGER).parent.mkdir(parents=True, exist_ok=True)
        with closing(Ledger(out / LEDGER)) as ledger:
            ledger.begin()
            yield ledger
            ledger.commit()


def picture_path(kind: str, name: str) -> str:
    """From the folder."""
    if kind in PICTURES:
        return PICTURES[kind].format(name)
    return f"{layout.RECTIFIED}/{shortened(name, _LONGEST_STEM)}_{kind}.jpg"


def failure_in_writing(photo: Named, error: Exception) -> Failure:
    """Why a photo's files are not written. An error that would meet any photo is raised instead."""
    if isinstance(error, sqlite3.Error):
        raise error
    failure = failure_of(photo, error)
    if isinstance(error, OSError):
        return Failure(photo.name, f"{photo.path}: its files cannot be written: {error.strerror}")
    return failure
