"""What `predict` does for each photo. It runs anywhere, and writes nothing."""

import json
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.contract import SHRUNK_PHOTOS
from gpufacade.backend.stacks import Stack
from gpufacade.errors import InputError, PhotoError
from gpufacade.execution.runner import Job
from gpufacade.facades.facade import draw_outlines, table_places
from gpufacade.facades.result import FacadeResult
from gpufacade.geometry.framing import Framing
from gpufacade.io.encoding import jpeg_of, palette_png_of
from gpufacade.io.photos import Decoded, decoded
from gpufacade.jobs.predict.corners import Corners
from gpufacade.jobs.predict.positions import Position
from gpufacade.jobs.resume import digest_of
from gpufacade.models.model import FacadeModel, Framer
from gpufacade.report.thumbnails import plain, thumbnail

Record: TypeAlias = dict[str, Any]
"""`FacadeResult.to_dict`, with the keys that `_encode` adds."""

_PAGE_QUALITY = 75  # of the pictures that only the page shows


class Work(NamedTuple):
    """What has been asked for a photo."""

    overlays: bool
    facades: bool
    rectify: bool
    corners: list[Corners]
    position: list[float | None] | None = None  # a `Position`, as the ledger gives it back

    @property
    def given(self) -> object:
        """What the user's files say of the photo. With other values, its figures are others."""
        return self.corners, self.position

    def added_to(self, earlier: "Work") -> "Work":
        """A run takes nothing away that an earlier one made, but for other corners' facades."""
        if self.corners != earlier.corners:
            return self._replace(overlays=self.overlays or earlier.overlays)
        overlays, facades, rectify = map(any, zip(self[:3], earlier[:3], strict=True))
        return self._replace(overlays=overlays, facades=facades, rectify=rectify)


class Task(NamedTuple):
    name: str
    path: Path
    work: Work


class _Loaded(NamedTuple):
    digest: str
    photo: Decoded
    framing: Framing
    has_overlay: bool

    @property
    def image(self) -> NDArray[np.uint8]:
        return np.asarray(self.photo.image)


class _Measured(NamedTuple):
    loaded: _Loaded
    result: FacadeResult


class Labelled(NamedTuple):
    digest: str  # of the photo's file
    record: Record
    pictures: dict[str, bytes]  # by their kinds
    objects: list[dict[str, Any]]


def labelling_job(model: FacadeModel, projection: str) -> Job[Task, _Loaded, _Measured, Labelled]:
    load = partial(_load, model.working_pixels, model.framer(projection))
    steps = load, partial(_measure, model), partial(_encode, model.colours)
    return Job("Labelling", *steps, SHRUNK_PHOTOS, attrgetter("photo.batch_shape"))


def _load(working_pixels: int, framer: Framer, task: Task) -> _Loaded:
    digest, photo = digest_of([task.path]), decoded(task.path, working_pixels)
    if task.work.position:
        photo = Position(*task.work.position).applied_to(photo)
    [framing] = framer([photo])
    return _Loaded(digest, photo, framing, task.work.overlays)


def _measure(model: FacadeModel, batch: list[_Loaded]) -> list[_Measured]:
    photos, images = [it.photo for it in batch], Stack.of([it.image for it in batch])
    framings, paint = [it.framing for it in batch], any(it.has_overlay for it in batch)
    results = model.measure_batch(photos, images, framings, paint=paint)
    return [_Measured(*it) for it in zip(batch, results, strict=True)]


def _encode(palette: NDArray[np.uint8], task: Task, measured: _Measured) -> Labelled:
    (loaded, result), work = measured, task.work
    if work.corners:
        try:  # only now is it known whether the corners are a panorama's
            result = result.with_corners(work.corners)
        except InputError as error:
            raise PhotoError(f"{task.path} cannot be rectified: {error}") from error
    facades = result.facades if work.facades else ()

    shown = plain(loaded.image)
    small = draw_outlines(thumbnail(shown, result), facades, loaded.framing)
    pictures = {
        "labels": palette_png_of(result.classes, palette),
        "thumbnail": jpeg_of(small, _PAGE_QUALITY),
    }
    if work.overlays:
        pictures["overlay"] = jpeg_of(result.overlay(facades=work.facades))
        pictures["plain"] = jpeg_of(shown, _PAGE_QUALITY)
    if work.facades and work.rectify:
        for number, upright in enumerate(result.upright_pictures(), 1):
            pictures[f"facade{number}"] = jpeg_of(upright)

    record = result.to_dict(facades=work.facades)
    record |= {"rectified": False, "view_share": result.view_share, **loaded.photo.shot._asdict()}
    for row, facade in zip(record["facades"] or (), facades, strict=True):
        if len(facade.outline) > len(facade.corners):  # a panorama bends its sides
            row["outline"] = table_places(facade.outline)
    json.dumps(record, allow_nan=False)  # fail here, for this photo, and not later for the map
    return Labelled(loaded.digest, record, pictures, result.coco_annotations())
