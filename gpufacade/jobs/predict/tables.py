"""The files that cover every photo of a folder: the tables, the COCO file, the map and the page."""

import json
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

from gpufacade.datasets.formats import coco
from gpufacade.execution.runner import Failure
from gpufacade.facades.facade import CORNER_COLUMNS, LAST_COLUMNS
from gpufacade.facades.objects import KINDS
from gpufacade.facades.result import COCO_INFO
from gpufacade.io.files import write_csv
from gpufacade.io.layout import FACADES, MAP, OBJECTS, PAGE, RECTIFIED, SUMMARY, TABLES
from gpufacade.io.listing import some
from gpufacade.jobs.predict.files import Content, State, in_pieces
from gpufacade.jobs.predict.folder import Folder
from gpufacade.jobs.predict.photo import Record
from gpufacade.report.gallery import Run, write_gallery

log = logging.getLogger(__name__)

_ORIGIN_COLUMNS = ("path", "latitude", "longitude", "heading", "taken")
_FACADE_COLUMNS = (
    *("photo", "facade", "main", "windows", "doors", "storeys", "window_to_wall_ratio", "warning"),
    *(*CORNER_COLUMNS, "picture", *_ORIGIN_COLUMNS, *LAST_COLUMNS),
)
_MAP_HEADER = {
    "type": "FeatureCollection",
    "name": "camera_positions",
    "description": "Each point is where the camera stood, not where the building is. "
    "The figures are model-labelled by gpufacade.",
}
# A user's own file of such a name does not stop a run, which then goes without that table.
_OPTIONAL = (FACADES, MAP, PAGE)


def write_tables(folder: Folder) -> None:
    """The old tables stay until all the new ones are whole."""
    rows, settings, files = _rows(folder), folder.settings, folder.files
    columns = [
        *("photo", "width", "height", "rectified", "windows", "doors", "window_to_wall_ratio"),
        *(f"share_{name}" for name in settings.class_names),
        *("storeys", "warning", *_ORIGIN_COLUMNS),
        *("facade_ratio", "facade_ratio_margin", "facade_warning"),
    ]
    contents = {SUMMARY: _csv(columns, rows), OBJECTS: _objects(folder, rows)}
    if any(row["facades"] is not None for row in rows):
        facades = (row | facade for row in rows for facade in row["facades"] or ())
        contents[FACADES] = _csv(_FACADE_COLUMNS, facades)
    if placed := [row for row in rows if row["latitude"] is not None]:
        contents[MAP] = in_pieces(_map(columns, placed))

    users = [it for it in _OPTIONAL if it not in files.entries and files.state(it) is State.EDITED]
    tables = [name for name in TABLES if name in contents and name not in users]
    day = date.fromisoformat(folder.notes.get("labelled") or date.today().isoformat())
    skipped = [Failure(*it) for it in sorted(folder.notes["skipped"].items())]
    run = Run(settings.model, settings.fingerprint, day, tables, skipped)
    photos = (row | {"objects": folder.objects[row["photo"]]} for row in rows)
    contents[PAGE] = partial(write_gallery, run=run, photos=photos)
    for name in users:
        if contents.pop(name, None):
            log.warning(
                "%s was not written by gpufacade predict, and is left as it is: for this run's, "
                "move it and run again",
                folder.out / name,
            )
    files.write(contents)
    files.remove([name for name in own_tables(folder) if name not in contents])


def own_tables(folder: Folder) -> list[str]:
    """Those that a run has written. The user may since have edited or deleted them."""
    return [name for name in TABLES if name in folder.files.entries]


def report_blanks(folder: Folder) -> None:
    photos = folder.photos
    records = {name: photos[name].record for name in sorted(photos)}
    if warned := Counter(it["warning"] for it in records.values() if it["warning"]):
        log.warning(
            "%s of the folder's %s photos have no counts and no ratio (%s): see `warning` in %s",
            f"{warned.total():,}",
            f"{len(photos):,}",
            ", ".join(f"{count:,} {cause}" for cause, count in warned.most_common()),
            SUMMARY,
        )
    unsearched = (name for name, record in records.items() if record["facades"] is None)
    if lacking := [name for name in unsearched if photos[name].work.facades]:
        log.warning(
            "photos that an earlier release labelled have no facades and no storeys (%s): "
            "--overwrite labels them afresh",
            some(lacking),
        )
    if magnetic := [name for name, record in records.items() if record["is_magnetic"]]:
        log.info("Headings that count from magnetic north: %s", some(magnetic))


def _rows(folder: Folder) -> list[Record]:
    """Each photo's record with its name, its path and the pictures that are there, by name."""
    photos = sorted(folder.photos.items())
    paths = _below_root([(done.origin.path, name) for name, done in photos])
    rows = []
    for (name, done), path in zip(photos, paths, strict=True):
        pictures = {
            kind: picture
            for kind, picture in done.pictures.items()
            if os.path.exists(f"{folder.out}/{picture}")  # noqa: PTH110
        }
        # A file's name need not be valid Unicode, which a table's text must be.
        path = path.encode(errors="backslashreplace").decode()
        facades = done.record["facades"] and [
            it | {"picture": pictures.get(f"facade{it['facade']}", pictures.get("rectified"))}
            for it in done.record["facades"]
        ]
        added = {"photo": name, "path": path, "pictures": pictures, "facades": facades}
        rows.append(done.record | added)
    return rows


def _below_root(files: Sequence[tuple[str, str]]) -> list[str]:
    """Paths, each given with a name, from the deepest folder that leaves all as long as those."""
    roots = {file.rsplit(os.sep, name.count("/") + 1)[0] + os.sep for file, name in files}
    drives = {os.path.splitdrive(root)[0] for root in roots}
    # Windows's drives have no folder in common, which leaves the paths absolute.
    start = len(os.path.commonpath(list(roots)).rstrip(os.sep)) + 1 if len(drives) == 1 else 0
    return [file[start:].replace(os.sep, "/") for file, _ in files]


@dataclass(frozen=True)
class _Time:
    """No `str`, so that `write_csv` does not keep spreadsheets from reading it as a time."""

    iso: str

    def __str__(self) -> str:
        return self.iso


def _values(columns: Sequence[str], row: Record) -> Record:
    """A yes or no is 1 or 0."""
    return {key: int(row[key]) if isinstance(row[key], bool) else row[key] for key in columns}


def _csv(columns: Sequence[str], rows: Iterable[Record]) -> Content:
    timed = (row | {"taken": row["taken"] and _Time(row["taken"])} for row in rows)
    cells = (list(_values(columns, row).values()) for row in timed)
    return partial(write_csv, header=columns, rows=cells)


def _map(columns: Sequence[str], rows: Sequence[Record]) -> Iterator[bytes]:
    """GeoJSON by RFC 7946, with a line for each photo."""
    yield json.dumps(_MAP_HEADER).removesuffix("}").encode() + b', "features": ['
    for place, row in enumerate(rows):
        point = {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]}
        fields = _values(columns, row) | {"heading_is_magnetic": row["is_magnetic"]}
        feature = {"type": "Feature", "geometry": point, "properties": fields}
        yield (b",\n" if place else b"\n") + json.dumps(feature, ensure_ascii=False).encode()
    yield b"\n]}\n"


def _objects(folder: Folder, rows: Sequence[Record]) -> Content:
    names = ((row["photo"], f"{RECTIFIED}/" * row["rectified"]) for row in rows)
    files = _below_root([(str(folder.labelled_file(it)), below + it) for it, below in names])
    images = (
        {"file_name": file, "name": row["photo"], "width": row["width"], "height": row["height"]}
        for file, row in zip(files, rows, strict=True)
    )
    annotations = (folder.objects[row["photo"]] for row in rows)
    return in_pieces(coco.document(COCO_INFO, KINDS, images, annotations))
