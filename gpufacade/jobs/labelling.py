"""What `predict` does for each photo. It runs anywhere, and writes nothing."""

import io
import json
import math
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from gpufacade.errors import InputError, PhotoError
from gpufacade.execution.runner import Job
from gpufacade.facades.objects import Objects, label_photos, window_to_wall_ratio
from gpufacade.geometry.rectification import rectify
from gpufacade.io.photos import read_image
from gpufacade.jobs.corners import Corners
from gpufacade.jobs.resume import digest_of
from gpufacade.models.model import FacadeModel
from gpufacade.report.overlay import overlay


class Task(NamedTuple):
    name: str
    path: Path
    corners: Corners | None


class Labelled(NamedTuple):
    digest: str  # of the photo's file
    pictures: dict[str, bytes]  # by the folder that they belong in
    result: str  # JSON: the photo's part of the summary and of the objects


def labelling_job(model: FacadeModel, overlays: bool) -> Job[Task, Labelled]:
    return Job("Labelling", _load, partial(_label, model, overlays), partial(_encode, model))


def _load(task: Task) -> tuple[Any, ...]:
    digest, image = digest_of([task.path]), read_image(task.path)
    if task.corners:
        # Here, because batches are formed by the rectified shape.
        try:
            image = rectify(image, task.corners)
        except InputError as error:
            raise PhotoError(f"{task.path} cannot be rectified: {error}") from error
    return image, digest, bool(task.corners)


def _label(model: FacadeModel, overlays: bool, batch: list[Any]) -> list[Any]:
    results = []
    labelled = label_photos(model, [image for image, *_ in batch])
    for (image, digest, rectified), (classes, objects) in zip(batch, labelled, strict=True):
        photos = {"rectified": image} if rectified else {}
        if overlays:
            photos["overlays"] = overlay(image, classes, model.colours)
        results.append((digest, classes, objects, photos))
    return results


def _encode(model: FacadeModel, task: Task, computed: tuple[Any, ...]) -> Labelled:
    digest, classes, objects, photos = computed
    labels = Image.fromarray(classes)
    pixels = np.array(labels.histogram()[: len(model.class_names)])
    labels.putpalette(model.colours.tobytes())
    pictures = {"labels": _saved(labels, "PNG", bits=8, compress_level=1)}
    for folder, photo in photos.items():
        pictures[folder] = _saved(Image.fromarray(photo), "JPEG", quality=88)
    ratio = window_to_wall_ratio(pixels, model.roles)
    result = {
        "file": task.path.name,
        "height": labels.height,
        "width": labels.width,
        "rectified": bool(task.corners),
        "pixels": pixels.tolist(),
        "ratio": None if math.isnan(ratio) else ratio,
        "objects": _as_coco(objects),
    }
    return Labelled(digest, pictures, json.dumps(result, separators=(",", ":")))


def _saved(picture: Image.Image, kind: str, **options: Any) -> bytes:
    content = io.BytesIO()
    picture.save(content, kind, **options)
    return content.getvalue()


def _as_coco(objects: Objects) -> list[dict[str, Any]]:
    """COCO puts x, the column, first."""
    annotations = []
    columns = (column.tolist() for column in objects[:-1])
    for kind, box, area, score, polygon in zip(*columns, objects.polygons, strict=True):
        top, left, bottom, right = box
        outline = polygon[:, ::-1].ravel().tolist()
        if len(polygon) < 3:  # a thin object simplifies to a line, which COCO would take for a box
            outline = [left, top, right, top, right, bottom, left, bottom]
        annotations.append(
            {
                "category_id": kind,
                "segmentation": [outline],
                "bbox": [left, top, right - left, bottom - top],
                "area": area,
                "score": round(score, 4),
                "iscrowd": 0,
            }
        )
    return annotations
