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
from gpufacade.facades.facade import Facade, draw_outlines
from gpufacade.facades.result import FacadeResult
from gpufacade.geometry.framing import Framing
from gpufacade.geometry.rectification import Warp, rectifying_warp, upright_outline
from gpufacade.io.exif import Shot
from gpufacade.io.photos import Decoded, decoded, decoded_with_shot
from gpufacade.jobs.corners import Corners
from gpufacade.jobs.layout import LABELS, OVERLAYS, RECTIFIED, THUMBNAILS, facade_kind
from gpufacade.jobs.ledger import FacadeRecord, Record
from gpufacade.jobs.resume import digest_of
from gpufacade.models.model import FacadeModel
from gpufacade.report.thumbnails import thumbnail

_THUMBNAIL_QUALITY = 75


class Task(NamedTuple):
    name: str
    path: Path
    corners: list[Corners]  # with one facade's, the photo is rectified before it is labelled
    search: bool  # for facades, unless there are corners
    rectify: bool  # whether to save each facade upright


class _Loaded(NamedTuple):
    digest: str
    shot: Shot
    photo: Decoded
    warp: Warp | None

    @property
    def image(self) -> NDArray[np.uint8]:
        return np.asarray(self.photo.image)


class _Measured(NamedTuple):
    digest: str
    shot: Shot
    image: NDArray[np.uint8]  # what was labelled
    framing: Framing
    result: FacadeResult


class Labelled(NamedTuple):
    digest: str  # of the photo's file
    pictures: dict[str, bytes]  # by their kinds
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
    is_warped = len(task.corners) == 1
    photo, shot = decoded_with_shot(task.path, None if is_warped else working_pixels)
    try:
        warp = rectifying_warp(photo.shape, task.corners[0]) if is_warped else None
    except InputError as error:
        raise PhotoError(f"{task.path} cannot be rectified: {error}") from error
    return _Loaded(digest, shot, photo, warp)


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
        _Measured(loaded.digest, loaded.shot, np.asarray(photo.image), framing, result)
        for loaded, photo, framing, result in zip(batch, photos, framings, results, strict=True)
    ]


def _encode(
    palette: NDArray[np.uint8], overlays: bool, task: Task, measured: _Measured
) -> Labelled:
    digest, shot, image, framing, result = measured
    is_rectified, (height, width) = len(task.corners) == 1, result.classes.shape
    try:  # only now is it known whether the corners are a panorama's
        if is_rectified:
            result = result.with_corners([[(0, 0), (0, width), (height, width), (height, 0)]])
        elif task.corners:
            result = result.with_corners(task.corners)
    except InputError as error:
        raise PhotoError(f"{task.path} cannot be rectified: {error}") from error
    has_facades = task.search or bool(task.corners)
    facades = result.facades if has_facades else ()
    outlined = () if is_rectified else facades

    pictures = {LABELS: _png_of(result.classes, palette)}
    if is_rectified:
        pictures[RECTIFIED] = jpeg_of(image)
    elif task.rectify:
        for number, facade in enumerate(facades, 1):
            pictures[facade_kind(number)] = jpeg_of(result.rectified(facade))
    if overlays:
        pictures[OVERLAYS] = jpeg_of(result.overlay(facades=bool(outlined)))
    small = draw_outlines(thumbnail(image, result), outlined, framing)
    pictures[THUMBNAILS] = jpeg_of(small, _THUMBNAIL_QUALITY)

    given = upright_outline(np.array(task.corners[0])) if is_rectified else None
    record = Record(
        task.path.name,
        height,
        width,
        is_rectified,
        result.pixels.tolist(),
        result.window_to_wall_ratio,
        result.coco_annotations(),
        result.warnings,
        result.view_share,
        [_facade_record(facade, given) for facade in facades] if has_facades else None,
        shot._asdict(),
    )
    return Labelled(digest, pictures, record)


def _facade_record(facade: Facade, given: NDArray[np.float64] | None) -> FacadeRecord:
    """`given` are its corners in the photo, if that was rectified before it was labelled."""
    corners = facade.corners if given is None else given
    return FacadeRecord(
        main=facade.main,
        windows=len(facade.windows) if facade.has_whole_counts else None,
        doors=len(facade.doors) if facade.has_whole_counts else None,
        storeys=facade.storeys,
        ratio=facade.window_to_wall_ratio,
        warnings=list(facade.warnings),
        corners=(corners[:, ::-1].round(1) + 0.0).ravel().tolist(),  # never -0.0
    )


def _png_of(classes: NDArray[np.uint8], palette: NDArray[np.uint8]) -> bytes:
    labels, png = Image.fromarray(classes), io.BytesIO()
    labels.putpalette(palette.tobytes())
    labels.save(png, "PNG", bits=8, compress_level=1)
    return png.getvalue()


def jpeg_of(image: NDArray[np.uint8], quality: int = 88) -> bytes:
    """Pillow's encoder would hold the GIL, and with it the thread that feeds a GPU."""
    import simplejpeg

    return bytes(simplejpeg.encode_jpeg(image, quality, colorsubsampling="420"))
