"""LabelMe's JSON: a file for each photo, which may hold the photo itself."""

import base64
import json
import math
import posixpath
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpufacade.datasets.annotation import Canvas
from gpufacade.datasets.classes import BACKGROUND, label_of
from gpufacade.datasets.drawing import Drawing, DrawingFile, Drawn, Piece
from gpufacade.datasets.formats import Entry, OutlinedPhoto
from gpufacade.geometry.shapes import Runs, bitmap_runs, box, ellipse, polygon
from gpufacade.io.decoding import decode, open_picture
from gpufacade.io.text import parsing

KIND = "LabelMe"

_NO_AREA = ("point", "points", "line", "linestrip")


def claims(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document


def read(document: Any, path: Path) -> tuple[list[str], list[Entry]]:
    """The classes in use, and the one photo."""
    names = [drawn.label for drawn in _drawing(document, path).objects]
    photo = document.get("imagePath") or path.stem
    return names, [Entry(photo, DrawingFile(path, parse), bool(document.get("imageData")))]


def parse(path: Path) -> Drawing:
    with parsing(path, "a LabelMe file"):
        return _drawing(json.loads(path.read_bytes()), path)


def embedded_photo(path: Path) -> bytes:
    with parsing(path, "a LabelMe file"):
        return base64.b64decode(json.loads(path.read_bytes())["imageData"])


def written(photo: OutlinedPhoto, class_names: Sequence[str]) -> bytes:
    """The file that lies beside a photo."""
    shapes: list[dict[str, Any]] = [
        {
            "label": _spelt(class_names[class_index]),
            "points": points,
            "group_id": None,
            "shape_type": "polygon",
            "flags": {},
        }
        for class_index, points in photo.outlines
    ]
    document: dict[str, Any] = {
        "version": "5.0.0",
        "flags": {},
        "shapes": shapes,
        "imagePath": posixpath.basename(photo.file),
        "imageData": None,
        "imageHeight": photo.height,
        "imageWidth": photo.width,
    }
    return json.dumps(document).encode()


def class_file(class_names: Sequence[str]) -> bytes:
    """For `labelme --labels`. Its converters insist on the first two lines."""
    lines = dict.fromkeys(["__ignore__", *map(_spelt, (BACKGROUND, *class_names))])
    return "".join(f"{line}\n" for line in lines).encode()


def _spelt(class_name: str) -> str:
    return "_background_" if class_name == BACKGROUND else class_name


def _drawing(document: Any, path: Path) -> Drawing:
    groups: dict[tuple[str, object], list[Piece]] = {}  # shapes of one group are one object
    for position, shape in enumerate(document["shapes"]):
        if shape.get("shape_type") not in _NO_AREA:
            group = position if shape.get("group_id") is None else f"group {shape['group_id']}"
            groups.setdefault((label_of(shape["label"]), group), []).append(_part(shape, path))
    height, width = (int(document.get(side) or 0) for side in ("imageHeight", "imageWidth"))
    objects = [Drawn(label, parts) for (label, _), parts in groups.items()]
    return Drawing(path, objects, (height, width) if height and width else None)


def _part(shape: Any, path: Path) -> Piece:
    kind, points = shape.get("shape_type") or "polygon", polygon(shape["points"])
    if kind == "rectangle":
        return box(*points.min(axis=0), *points.max(axis=0))
    if kind == "circle":
        (x, y), radius = points[0], math.dist(*points)
        return ellipse(x, y, radius, radius)
    if kind == "mask":
        left, top = points.min(axis=0)
        return partial(_bitmap, path, shape["mask"], int(top), int(left))
    if kind in ("polygon", "oriented_rectangle", "rotation"):
        return points
    raise ValueError(f"shapes of the type {kind!r} are not read")


def _bitmap(path: Path, encoded: str, top: int, left: int, canvas: Canvas) -> Runs:
    with open_picture(path, base64.b64decode(encoded)) as picture:
        patch = np.asarray(decode(picture).convert("L")) > 0
    runs = bitmap_runs(patch) + np.array([top, left, left], np.int32)
    runs[:, 1:] = runs[:, 1:].clip(0, canvas.shape[1])
    return runs[(runs[:, 0] >= 0) & (runs[:, 0] < canvas.shape[0])]
