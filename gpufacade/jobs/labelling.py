"""What `predict` does for each photo. It runs anywhere, and writes nothing."""

import io
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpufacade import backend
from gpufacade.backend.stacks import Stack
from gpufacade.errors import InputError, PhotoError
from gpufacade.execution.runner import Job
from gpufacade.facades.result import FacadeResult
from gpufacade.geometry.rectification import Warp, rectifying_warp
from gpufacade.io.photos import Decoded, decoded
from gpufacade.jobs.corners import Corners
from gpufacade.jobs.ledger import Record
from gpufacade.jobs.resume import digest_of
from gpufacade.models.model import FacadeModel


class Task(NamedTuple):
    name: str
    path: Path
    corners: Corners | None


class _Loaded(NamedTuple):
    digest: str
    photo: Decoded
    warp: Warp | None

    @property
    def image(self) -> NDArray[np.uint8]:
        return np.asarray(self.photo.image)


class _Measured(NamedTuple):
    digest: str
    result: FacadeResult
    rectified: NDArray[np.uint8] | None


class Labelled(NamedTuple):
    digest: str  # of the photo's file
    pictures: dict[str, bytes]  # by the folder that they belong in
    record: Record


def labelling_job(
    model: FacadeModel, overlays: bool, reduced: bool, projection: str
) -> Job[Task, _Loaded, _Measured, Labelled]:
    """`reduced` says whether large JPEGs are decoded at reduced size."""
    load = partial(_load, model.working_pixels if reduced else None)
    encode = partial(_encode, model.colours, overlays)
    return Job("Labelling", load, partial(_measure, model, overlays, projection), encode)


def _load(working_pixels: int | None, task: Task) -> _Loaded:
    digest = digest_of([task.path])
    if not task.corners:
        return _Loaded(digest, decoded(task.path, working_pixels), None)
    photo = decoded(task.path)
    try:
        return _Loaded(digest, photo, rectifying_warp(photo.shape, task.corners))
    except InputError as error:
        raise PhotoError(f"{task.path} cannot be rectified: {error}") from error


def _measure(
    model: FacadeModel, overlays: bool, projection: str, batch: list[_Loaded]
) -> list[_Measured]:
    device = backend.device
    warped = {
        place: backend.warps.warp(device.upload(loaded.image), *loaded.warp)
        for place, loaded in enumerate(batch)
        if loaded.warp
    }
    images = Stack.of([warped.get(place, loaded.image) for place, loaded in enumerate(batch)])
    rectified = dict(zip(warped, device.download(*warped.values()), strict=True))
    photos = [
        decoded(rectified[place]) if place in rectified else loaded.photo
        for place, loaded in enumerate(batch)
    ]
    framings = [
        model.framings([photo], "flat" if place in rectified else projection)[0]
        for place, photo in enumerate(photos)
    ]
    results = model.measure_batch(photos, images, framings, paint=overlays)
    return [
        _Measured(batch[place].digest, result, rectified.get(place))
        for place, result in enumerate(results)
    ]


def _encode(
    palette: NDArray[np.uint8], overlays: bool, task: Task, measured: _Measured
) -> Labelled:
    digest, result, rectified = measured
    labels, png = Image.fromarray(result.classes), io.BytesIO()
    labels.putpalette(palette.tobytes())
    labels.save(png, "PNG", bits=8, compress_level=1)
    pictures = {"labels": png.getvalue()}
    if rectified is not None:
        pictures["rectified"] = jpeg_of(rectified)
    if overlays:
        pictures["overlays"] = jpeg_of(result.overlay())
    record = Record(
        task.path.name,
        labels.height,
        labels.width,
        rectified is not None,
        result.pixels.tolist(),
        result.window_to_wall_ratio,
        result.coco_annotations(),
        result.warnings,
        result.view_share,
    )
    return Labelled(digest, pictures, record)


def jpeg_of(image: NDArray[np.uint8], quality: int = 88) -> bytes:
    """Pillow's encoder would hold the GIL, and with it the thread that feeds a GPU."""
    import simplejpeg

    return bytes(simplejpeg.encode_jpeg(image, quality, colorsubsampling="420"))
