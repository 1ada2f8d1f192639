"""The files that cover every photo of a folder: the tables, the COCO file, the map and the page."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpufacade.datasets.formats import coco
from gpufacade.facades.objects import KINDS
from gpufacade.facades.result import COCO_INFO
from gpufacade.io.files import write_atomically, write_csv
from gpufacade.jobs.layout import LABELS, OVERLAYS, THUMBNAILS, picture_path
from gpufacade.jobs.ledger import Ledger, Record
from gpufacade.jobs.rows import Row
from gpufacade.report.gallery import Run, write_gallery

_ORIGIN_COLUMNS = ("path", "latitude", "longitude", "heading", "taken")
_FACADE_COLUMNS = (
    *("photo", "facade", "main", "windows", "doors", "storeys", "window_to_wall_ratio", "warning"),
    *(f"{axis}{corner}" for corner in "1234" for axis in "xy"),
    "picture",
    *_ORIGIN_COLUMNS,
)
_MAP_HEADER = {
    "type": "FeatureCollection",
    "name": "camera_positions",
    "description": "Each point is where the camera stood, not where the building is. "
    "The figures are model-labelled by gpufacade.",
}


@dataclass(frozen=True)
class _Time:
    """No `str`, so that `write_csv` does not keep spreadsheets from reading it as a time."""

    iso: str

    def __str__(self) -> str:
        return self.iso


def write_summary(path: Path, rows: Sequence[Row], class_names: Sequence[str]) -> None:
    write_csv(path, _summary_columns(class_names), map(_summary_cells, rows))


def write_facades(path: Path, rows: Sequence[Row]) -> None:
    write_csv(path, _FACADE_COLUMNS, (cells for row in rows for cells in _facade_cells(row)))


def write_map(path: Path, rows: Sequence[Row], class_names: Sequence[str]) -> None:
    """GeoJSON by RFC 7946, with a line for each photo that has a position."""
    columns = _summary_columns(class_names)

    def feature(row: Row) -> dict[str, Any]:
        shot, fields = row.shot, dict(zip(columns, _summary_cells(row), strict=True))
        point = {"type": "Point", "coordinates": [shot.longitude, shot.latitude]}
        fields |= {"taken": shot.taken, "heading_is_magnetic": shot.is_magnetic}
        return {"type": "Feature", "geometry": point, "properties": fields}

    with write_atomically(path) as file:
        file.write(json.dumps(_MAP_HEADER).removesuffix("}").encode() + b', "features": [')
        for place, row in enumerate(row for row in rows if row.shot.latitude is not None):
            file.write(b",\n" if place else b"\n")
            file.write(json.dumps(feature(row), ensure_ascii=False, allow_nan=False).encode())
        file.write(b"\n]}\n")


def write_objects(path: Path, rows: Sequence[Row], ledger: Ledger) -> None:
    images = (
        {"file_name": row.image, "name": row.name, "width": row.width, "height": row.height}
        for row in rows
    )
    annotations = (record.objects for _, record in ledger.records())
    with write_atomically(path) as file:
        file.writelines(coco.document(COCO_INFO, KINDS, images, annotations))


def write_index(path: Path, rows: Sequence[Row], ledger: Ledger, run: Run) -> None:
    kinds = {"thumbnail": THUMBNAILS, "overlay": OVERLAYS, "labels": LABELS}

    def photo(row: Row, record: Record) -> dict[str, Any]:
        facades = [dict(zip(_FACADE_COLUMNS, it, strict=True)) for it in _facade_cells(row)]
        held = {key: kind for key, kind in kinds.items() if kind in row.pictures}
        return row._asdict() | {
            "photo": row.name,
            "storeys": row.storeys,
            "window_to_wall_ratio": row.ratio,
            "facades": None if row.facades is None else facades,
            "objects": record.objects,
            "pictures": {key: picture_path(kind, row.name) for key, kind in held.items()},
        }

    write_gallery(path, run, map(photo, rows, (record for _, record in ledger.records())))


def _facade_cells(row: Row) -> Iterator[list[object]]:
    for it in row.facades or ():
        figures = it.windows, it.doors, it.storeys, it.ratio, it.warning or None
        where = *it.corners, it.picture, *_origin_cells(row)
        yield [row.name, it.number, int(it.main), *figures, *where]


def _summary_columns(class_names: Sequence[str]) -> list[str]:
    return [
        *("photo", "width", "height", "rectified", "windows", "doors", "window_to_wall_ratio"),
        *(f"share_{name}" for name in class_names),
        *("storeys", "warning", *_ORIGIN_COLUMNS),
    ]


def _summary_cells(row: Row) -> list[object]:
    return [
        *(row.name, row.width, row.height, int(row.rectified), row.windows, row.doors, row.ratio),
        *row.shares,
        *(row.storeys, row.warning or None, *_origin_cells(row)),
    ]


def _origin_cells(row: Row) -> list[object]:
    shot = row.shot
    return [row.path, shot.latitude, shot.longitude, shot.heading, shot.taken and _Time(shot.taken)]
