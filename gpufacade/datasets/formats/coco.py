"""COCO's JSON: polygons, run-length masks or boxes, for many photos in one file."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from gpufacade.datasets.annotation import Canvas
from gpufacade.datasets.classes import label_of
from gpufacade.datasets.drawing import Drawing, Drawn, Piece
from gpufacade.datasets.formats import Entry, Outline, OutlinedPhoto
from gpufacade.geometry.shapes import Runs, bitmap_runs, box, polygon, turned

KIND = "COCO"


def claims(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations", "categories"} <= document.keys()


def read(document: Any, path: Path) -> tuple[list[str], list[Entry]]:
    """The classes in use, and the photos that have any object."""
    names = {str(category["id"]): label_of(category["name"]) for category in document["categories"]}
    images = {str(image["id"]): image for image in document["images"]}
    if len(images) < len(document["images"]) or len(names) < len(document["categories"]):
        raise ValueError("two of its images or categories have the same id")
    objects: dict[str, list[Drawn]] = defaultdict(list)
    used = set()
    for annotation in document["annotations"]:
        image, category = str(annotation["image_id"]), str(annotation["category_id"])
        if image not in images or category not in names:
            lacking = f"category {category}" if image in images else f"image {image}"
            raise ValueError(f"an annotation belongs to {lacking}, which it does not list")
        used.add(category)
        objects[image].append(
            Drawn(names[category], _parts(annotation, path), _is_crowd(annotation))
        )

    entries = []
    for image, drawn in objects.items():
        height, width = (int(images[image].get(side) or 0) for side in ("height", "width"))
        drawing = Drawing(path, drawn, (height, width) if height and width else None)
        entries.append(Entry(str(images[image]["file_name"]), drawing))
    return [name for category, name in names.items() if category in used], entries


def _is_crowd(annotation: Any) -> bool:
    """CVAT, which is known by its attribute `occluded`, sets the flag on every painted object."""
    is_from_cvat = "occluded" in (annotation.get("attributes") or ())
    return annotation.get("iscrowd") in (1, "1") and not is_from_cvat


def _parts(annotation: Any, path: Path) -> list[Piece]:
    segmentation = annotation.get("segmentation") or [[]]
    if isinstance(segmentation, dict) or not isinstance(segmentation[0], list | dict):
        segmentation = [segmentation]  # one part, left unwrapped
    parts: list[Piece] = []
    for part in segmentation:
        if isinstance(part, dict):
            parts.append(partial(_bitmap, path, tuple(part["size"]), part["counts"]))
        elif part and len(points := polygon(part)) > 2:
            parts.append(points)
    if parts:
        return parts
    left, top, width, height = map(float, annotation["bbox"])
    corners = box(left, top, left + width, top + height)
    # CVAT turns a box clockwise about its centre, and says so only here.
    attributes = annotation.get("attributes")
    degrees = float(attributes.get("rotation", 0)) if isinstance(attributes, dict) else 0
    return [turned(corners, math.radians(degrees))]


def _bitmap(path: Path, shape: tuple[int, int], counts: str | list[int], canvas: Canvas) -> Runs:
    """Runs of outside and inside take turns, down the columns."""
    canvas.check(path, shape)
    lengths = _unpack(counts) if isinstance(counts, str) else counts
    if sum(lengths) != shape[0] * shape[1] or min(lengths) < 0:
        raise ValueError(f"a run-length mask of {canvas.path.name} does not add up to its size")
    inside = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    return bitmap_runs(inside.reshape(canvas.shape, order="F"))


def _unpack(text: str) -> list[int]:
    """Signed numbers of 5 bits a character; from the fourth on, changes from two before."""
    lengths: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value |= (code & 31) << shift
        shift += 5
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths


def written(
    info: object,
    class_names: Sequence[str],
    photos: Sequence[str],
    outlined: Callable[[str], OutlinedPhoto],
) -> Iterator[bytes]:
    """A file for some photos, whose outlines are fetched one photo at a time."""
    images = (
        {"file_name": photo.file, "width": photo.width, "height": photo.height}
        for photo in map(outlined, photos)
    )
    annotations = (map(_annotation, photo.outlines) for photo in map(outlined, photos))
    return document(info, class_names, images, annotations)


def _annotation(outline: Outline) -> dict[str, Any]:
    x, y = np.transpose(outline.points)
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    return {
        "category_id": outline.class_index + 1,
        "segmentation": [np.ravel(outline.points).tolist()],
        "bbox": np.round([x.min(), y.min(), np.ptp(x), np.ptp(y)], 1).tolist(),
        "area": round(float(area), 1),
        "iscrowd": 0,
    }


def document(
    info: object,
    class_names: Sequence[str],
    images: Iterable[dict[str, Any]],
    annotations: Iterable[Iterable[dict[str, Any]]],
) -> Iterator[bytes]:
    """A COCO file in pieces, with a line for each entry, so that it need not fit in memory.

    `annotations` has those of each image in turn. Classes, images and annotations get ids from 1.
    """
    yield f'{{"info": {json.dumps(info)}'.encode()
    numbers = count(1)
    lists = {
        "categories": ({"id": number, "name": name} for number, name in enumerate(class_names, 1)),
        "images": ({"id": number, **image} for number, image in enumerate(images, 1)),
        "annotations": (
            {"id": next(numbers), "image_id": image, **annotation}
            for image, own in enumerate(annotations, 1)
            for annotation in own
        ),
    }
    for key, entries in lists.items():
        yield f',\n"{key}": ['.encode()
        for index, entry in enumerate(entries):
            text = _quick_json(entry) if key == "annotations" else json.dumps(entry).encode()
            yield (b",\n" if index else b"\n") + text
        yield b"\n]"
    yield b"}\n"


def _quick_json(numbers: dict[str, Any]) -> bytes:
    """As `json` writes it, for the many entries that hold no text."""
    return orjson.dumps(numbers).replace(b",", b", ").replace(b":", b": ")
