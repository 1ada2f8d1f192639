"""The record of what `predict` has written in a folder."""

import json
import os
import sqlite3
import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from gpufacade.datasets.formats import Outline, OutlinedPhoto
from gpufacade.errors import OutputError
from gpufacade.io.files import remove_unfinished, remove_with_empty_folders, write_atomically
from gpufacade.io.layout import RESULTS_MARKER
from gpufacade.jobs.layout import OBJECTS, PICTURES, SUMMARY, picture_path
from gpufacade.jobs.outputs import check_folder, writing
from gpufacade.jobs.resume import Origin

# The exclusive lock keeps other runs out, and lets the log work on network file systems.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS claims (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS photos (name TEXT PRIMARY KEY, source TEXT, sizes TEXT, result TEXT);
CREATE TABLE IF NOT EXISTS whole (name TEXT PRIMARY KEY, stamps TEXT);
CREATE TABLE IF NOT EXISTS exported (name TEXT PRIMARY KEY, entry TEXT);
CREATE TABLE IF NOT EXISTS outlined (name TEXT PRIMARY KEY, made_from TEXT, file TEXT, photo TEXT);
COMMIT;
"""


class FacadeRecord(TypedDict):
    main: bool
    windows: int | None
    doors: int | None
    storeys: int | None
    ratio: float | None
    warnings: list[str]
    corners: list[float]  # x and y in the photo, clockwise from the top-left one


class Record(NamedTuple):
    """What the tables keep of a photo's result. Earlier releases lack the fields with defaults."""

    file: str
    height: int
    width: int
    rectified: bool
    pixels: list[int]  # of each class
    ratio: float | None
    objects: list[dict[str, Any]]  # COCO's annotations, without ids
    warnings: Sequence[str] = ()
    view_share: float = 1
    facades: list[FacadeRecord] | None = None  # None if they were not searched for
    shot: dict[str, Any] | None = None  # the fields of a `Shot`


class Exported(NamedTuple):
    """A file of the export, as it was written."""

    digests: list[str]  # its own, and that of the version before, which a crash may have left
    photos: list[str]  # the names of those that it annotates


class Ledger:
    """A photo's name is claimed before its files are written, and entered once they all are.

    So after any interruption, it is known which files are finished and which are the user's.
    """

    def __init__(self, out: Path, database: sqlite3.Connection) -> None:
        self.out, self._database = out, database

    def picture(self, kind: str, name: str) -> Path:
        return self.out / picture_path(kind, name)

    def note(self, key: str) -> Any:
        row = self._database.execute("SELECT value FROM notes WHERE key = ?", [key]).fetchone()
        return json.loads(row[0]) if row else None

    def set_note(self, key: str, value: object) -> None:
        with self._database:
            self._database.execute("REPLACE INTO notes VALUES (?, ?)", [key, json.dumps(value)])

    def sources(self) -> list[Origin]:
        rows = self._database.execute("SELECT source FROM photos ORDER BY name")
        return [Origin.parse(text, self.out) for (text,) in rows]

    def sizes(self, name: str) -> dict[str, int]:
        """The sizes that a finished photo's files were written with, by kind."""
        row = self._database.execute("SELECT sizes FROM photos WHERE name = ?", [name]).fetchone()
        return dict(json.loads(row[0])) if row else {}

    def stamps(self, name: str) -> dict[str, str]:
        """The stamps that a photo's files had when they were last known to be whole, by kind."""
        row = self._database.execute("SELECT stamps FROM whole WHERE name = ?", [name]).fetchone()
        return dict(json.loads(row[0])) if row else {}

    def enter_stamps(self, stamps: Mapping[str, dict[str, str]]) -> None:
        """For each photo's name, its `stamps`."""
        rows = ((name, json.dumps(by_kind)) for name, by_kind in stamps.items())
        with self._database:
            self._database.executemany("REPLACE INTO whole VALUES (?, ?)", rows)

    def records(self) -> Iterator[tuple[str, Record]]:
        for name, text in self._database.execute("SELECT name, result FROM photos ORDER BY name"):
            yield name, Record(**json.loads(text))

    def entries(self) -> Iterator[tuple[Origin, dict[str, int], Record]]:
        """Each photo's source, `sizes` and record, in the order of their names."""
        rows = self._database.execute("SELECT source, sizes, result FROM photos ORDER BY name")
        for source, sizes, result in rows:
            yield Origin.parse(source, self.out), json.loads(sizes), Record(**json.loads(result))

    def facade_counts(self) -> dict[str, int]:
        """By name, for the photos whose facades are known."""
        rows = self._database.execute(
            "SELECT name, json_array_length(result, '$.facades') FROM photos "
            "WHERE json_type(result, '$.facades') = 'array'"
        )
        return dict(rows.fetchall())

    def without_shots(self) -> list[Origin]:
        """The photos whose records are older than the field `shot`."""
        rows = self._database.execute(
            "SELECT source FROM photos WHERE json_type(result, '$.shot') IS NULL"
        )
        return [Origin.parse(text, self.out) for (text,) in rows]

    def record(self, name: str) -> Record:
        query = self._database.execute("SELECT result FROM photos WHERE name = ?", [name])
        return Record(**json.loads(query.fetchone()[0]))

    def claims(self) -> list[str]:
        return [name for (name,) in self._database.execute("SELECT name FROM claims")]

    def claim(self, names: Iterable[str]) -> None:
        """Replace the claims, in a way that survives a power cut."""
        with self._database:
            self._database.execute("DELETE FROM claims")
            self._database.executemany("INSERT INTO claims VALUES (?)", zip(names))
        self._database.execute("PRAGMA wal_checkpoint")

    def enter(self, source: Origin, sizes: dict[str, int], record: Record) -> None:
        result = json.dumps(record._asdict(), separators=(",", ":"))
        with self._database:
            row = source.name, source.dump(self.out), json.dumps(sizes), result
            self._database.execute("REPLACE INTO photos VALUES (?, ?, ?, ?)", row)

    def update(self, sources: Iterable[Origin]) -> None:
        """Record where unchanged photos are now, and their new stamps."""
        rows = ((source.dump(self.out), source.name) for source in sources)
        with self._database:
            self._database.executemany("UPDATE photos SET source = ? WHERE name = ?", rows)

    def forget(self, names: Sequence[str]) -> None:
        with self._database:
            self._database.executemany("DELETE FROM whole WHERE name = ?", zip(names))
            self._database.executemany("DELETE FROM photos WHERE name = ?", zip(names))

    def exported(self) -> dict[str, Exported]:
        rows = self._database.execute("SELECT name, entry FROM exported")
        return {name: Exported(*json.loads(entry)) for name, entry in rows}

    def enter_exported(self, name: str, entry: Exported | None) -> None:
        """With None, forget the file."""
        with self._database:
            self._database.execute("DELETE FROM exported WHERE name = ?", [name])
            if entry:
                row = name, json.dumps(entry)
                self._database.execute("INSERT INTO exported VALUES (?, ?)", row)

    def outlined_states(self) -> dict[str, tuple[str, str]]:
        """For each exported photo, what its outlines were made from, and its file's name."""
        rows = self._database.execute("SELECT name, made_from, file FROM outlined")
        return {name: (made_from, file) for name, made_from, file in rows}

    def outlined(self, name: str) -> OutlinedPhoto:
        query = self._database.execute("SELECT photo FROM outlined WHERE name = ?", [name])
        file, height, width, outlines = json.loads(query.fetchone()[0])
        return OutlinedPhoto(file, height, width, [Outline(*outline) for outline in outlines])

    def enter_outlined(self, name: str, made_from: str, photo: OutlinedPhoto) -> None:
        with self._database:
            row = name, made_from, photo.file, json.dumps(photo, separators=(",", ":"))
            self._database.execute("REPLACE INTO outlined VALUES (?, ?, ?, ?)", row)

    def forget_outlined(self, names: Iterable[str]) -> None:
        with self._database:
            self._database.executemany("DELETE FROM outlined WHERE name = ?", zip(names))

    def set_aside(self, paths: Iterable[Path]) -> Path | None:
        """Move those of the files that exist into a new archive, if there are any."""
        paths = [path for path in paths if path.is_file()]
        if not paths:
            return None
        archive = self.out / RESULTS_MARKER / f"old-{time.time_ns()}.zip"
        with (
            write_atomically(archive) as file,
            zipfile.ZipFile(file, "w", strict_timestamps=False) as packed,
        ):
            for path in paths:
                packed.write(path, path.relative_to(self.out))
        for path in paths:
            remove_with_empty_folders(path)  # or one might stand in a later file's way
        return archive


@contextmanager
def open_ledger(out: Path) -> Iterator[Ledger]:
    """Take a folder for one run, unless another run has it or the user's files are in the way."""
    check_folder(out)
    path = out / RESULTS_MARKER / "predict.sqlite"
    with writing(out):
        if not path.exists():
            for entry in (out / name for name in (*PICTURES, SUMMARY, OBJECTS)):
                if is_taken(entry):
                    raise foreign(entry)
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=0, check_same_thread=False)) as database:
            database.executescript(_SETUP)
            for folder in (RESULTS_MARKER, *PICTURES):
                remove_unfinished(out / folder)
            yield Ledger(out, database)


def is_taken(path: Path) -> bool:
    """Whether there is anything but an empty folder."""
    return any(path.iterdir()) if path.is_dir() else os.path.lexists(path)


def foreign(path: Path) -> OutputError:
    return OutputError(
        f"{path} was not written by gpufacade predict and is in the way: "
        "choose another output folder, or move it"
    )
