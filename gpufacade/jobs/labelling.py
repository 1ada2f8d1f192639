"""What `predict` does for each photo. It runs anywhere, and writes nothing."""

import io
import json
import math
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpufacade import backend
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.errors import InputError, PhotoError
from gpufacade.execution.runner import Job
from gpufacade.facades.objects import Objects, label_photos, window_to_wall_ratio
from gpufacade.geometry.rectification import Warp, rectifying_warp
from gpufacade.io.photos import Decoded, read_image, read_reduced
from gpufacade.jobs.corners import Corners
from gpufacade.jobs.resume import digest_of
from gpufacade.models.model import FacadeModel
from gpufacade.report.overlay import overlays


class Task(NamedTuple):
    name: str
    path: Path
    corners: Corners | None


class Labelled(NamedTuple):
    digest: str  # of the photo's file
    pictures: dict[str, bytes]  # by the folder that they belong in
    result: str  # JSON: the photo's part of the summary and of the objects


class _Loaded(NamedTuple):
    image: NDArray[np.uint8]  # with the next two, as in `Decoded`; the shape is that of the labels
    shape: tuple[int, int]
    reduction: int
    warp: Warp | None
    digest: str


class _Computed(NamedTuple):
    digest: str
    classes: NDArray[np.uint8]
    objects: Objects
    photos: dict[str, NDArray[np.uint8]]  # by the folder that they belong in


def labelling_job(model: FacadeModel, with_overlays: bool, reduced: bool) -> Job[Task, Labelled]:
    """`reduced` says whether large JPEGs are decoded at reduced size."""
    load = partial(_load, model.working_pixels if reduced else None)
    return Job("Labelling", load, partial(_label, model, with_overlays), partial(_encode, model))


def _load(working_pixels: int | None, task: Task) -> _Loaded:
    digest = digest_of([task.path])
    if working_pixels and not task.corners:
        return _Loaded(*read_reduced(task.path, working_pixels), None, digest)
    image = read_image(task.path)
    if not task.corners:
        return _Loaded(*Decoded.whole(image), None, digest)
    try:
        warp = rectifying_warp(image.shape, task.corners)
    except InputError as error:
        raise PhotoError(f"{task.path} cannot be rectified: {error}") from error
    return _Loaded(image, warp.shape, 1, warp, digest)


def _label(model: FacadeModel, with_overlays: bool, batch: list[_Loaded]) -> list[_Computed]:
    device = backend.device
    images = Stack.of([
        backend.warps.warp(device.upload(photo.image), *photo.warp) if photo.warp else photo.image
        for photo in batch
    ])  # fmt: skip
    classes, objects = label_photos(model, images, Frames(photo.shape for photo in batch))

    wanted = {(place, "labels"): plane for place, plane in enumerate(classes.pictures())}
    for place, image in enumerate(images.pictures()):
        if batch[place].warp:
            wanted[place, "rectified"] = image
    if with_overlays:
        painted = overlays(images, [photo.reduction for photo in batch], classes, model.colours)
        wanted |= {(place, "overlays"): image for place, image in enumerate(painted.pictures())}
    pictures: list[dict[str, NDArray[np.uint8]]] = [{} for _ in batch]
    for (place, folder), picture in zip(wanted, device.download(*wanted.values()), strict=True):
        pictures[place][folder] = picture
    return [
        _Computed(photo.digest, own.pop("labels"), found, own)
        for photo, found, own in zip(batch, objects, pictures, strict=True)
    ]


def _encode(model: FacadeModel, task: Task, computed: _Computed) -> Labelled:
    import simplejpeg

    digest, classes, objects, photos = computed
    labels = Image.fromarray(classes)
    pixels = np.array(labels.histogram()[: len(model.class_names)])
    labels.putpalette(model.colours.tobytes())
    png = io.BytesIO()
    labels.save(png, "PNG", bits=8, compress_level=1)
    pictures = {"labels": png.getvalue()}
    for folder, photo in photos.items():
        # Pillow's encoder would hold the GIL, and with it the thread that feeds a GPU.
        pictures[folder] = simplejpeg.encode_jpeg(photo, quality=88, colorsubsampling="420")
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
