"""Whole windows and doors, and the window-to-wall ratio, from class maps."""

from itertools import pairwise
from math import isqrt, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.features.paper.table import MERGE_TOLERANCE, POLYGON_TOLERANCE
from gpufacade.learning import metrics
from gpufacade.models.model import FacadeModel
from gpufacade.models.roles import Roles
from gpufacade.regions import sets

KINDS = ("window", "door")
WINDOW, DOOR = 1, 2  # places in KINDS, counted from 1

_ENOUGH_PIXELS = 500_000

# Chosen on held-out folds of CMP, ECP and eTRIMS training photos. Lengths are shares of the side of
# a square as large as the photo.
_SEAM_LENGTH = 1 / 18
_SEAM_REACH = 1 / 50  # how far to the left and right a seam is compared
_SEAM_PERCENT = 90  # of the confidence there
_LEAST_SHARE = 1 / 10_000  # of the photo's area
_LEAST_OF_USUAL = 1 / 4  # of the summed confidence of the photo's median window


class Objects(NamedTuple):
    """One photo's windows and doors, on the host, in raster order of their first pixels."""

    kinds: NDArray[np.uint8]  # WINDOW or DOOR
    boxes: NDArray[np.int32]  # (n, 4): top, left, row after the last, column after the last
    areas: NDArray[np.int64]
    scores: NDArray[np.float64]  # the mean confidence of the pixels, in 0..1
    polygons: list[NDArray[np.int32]]  # each (v, 2): pixel corners as (row, column)


def label_photos(model: FacadeModel, images: Stack, frames: Frames) -> tuple[Stack, list[Objects]]:
    """The class maps of RGB images at the shapes of `frames`, and each photo's objects."""
    classes, confidence = model.label(images, frames)
    return classes, find_objects(classes, confidence, model.roles)


def find_objects(classes: Stack, confidence: Stack, roles: Roles) -> list[Objects]:
    """The objects in uint8 class maps, given their uint8 confidences."""
    xp, shapes = backend.xp, classes.frames.shapes
    # Models work on fewer pixels than a large photo has, so a sample of it shows every object.
    steps = [max(1, min(*shape, isqrt(prod(shape) // _ENOUGH_PIXELS))) for shape in shapes]
    frames = Frames((h // step, w // step) for (h, w), step in zip(shapes, steps, strict=True))
    if max(steps) > 1:
        sides = [(step, step) for step in steps]
        classes = backend.painting.block_centres(classes, sides, frames)
        confidence = backend.painting.block_centres(confidence, sides, frames)
    kind_of = np.zeros(256, np.uint8)
    kind_of[list(roles.door)], kind_of[list(roles.window)] = DOOR, WINDOW
    kinds = Stack(frames, xp.take(backend.device.upload(kind_of), classes.values))

    pieces = backend.partition.components(_without_seams(kinds, confidence))
    regions = sets.from_partitions(pieces)
    outlines = backend.polygons.trace(regions, POLYGON_TOLERANCE, MERGE_TOLERANCE)
    extents, kind_sums, sums, ends, vertices = backend.device.download(  # waits for the device
        backend.tallies.extents(pieces),
        backend.tallies.totals(pieces, Stack(frames, kinds.values[:, None])),
        backend.tallies.totals(pieces, Stack(frames, confidence.values[:, None])),
        *outlines,
    )
    boxes, areas, masses = extents[:4].T, extents[4].astype(np.int64), sums[:, 0] / 255
    found = (kind_sums[:, 0] // areas).astype(np.uint8)

    objects = []
    for photo, (first, stop) in enumerate(pairwise(pieces.photo_offsets)):
        (height, width), step = frames.shapes[photo], steps[photo]
        own = first + np.flatnonzero(areas[first:stop] >= _LEAST_SHARE * height * width)
        if len(windows := own[found[own] == WINDOW]):
            own = own[masses[own] >= _LEAST_OF_USUAL * np.median(masses[windows])]
        origin = np.array([frames.tops[photo], 0], np.int32)
        polygons = [(vertices[ends[index] : ends[index + 1]] - origin) * step for index in own]
        scores = masses[own] / areas[own]
        objects.append(
            Objects(found[own], boxes[own] * step, areas[own] * step**2, scores, polygons)
        )
    return objects


def _without_seams(kinds: Stack, confidence: Stack) -> Stack:
    """Clear the upright seams of lower confidence, along which neighbouring windows have merged."""
    sides = (isqrt(height * width) for height, width in kinds.frames.shapes)
    reaches = [
        (round(side * _SEAM_LENGTH / 2), max(1, round(side * _SEAM_REACH))) for side in sides
    ]
    return backend.seams.cut_seams(kinds, confidence.values, WINDOW, reaches, _SEAM_PERCENT)


def window_to_wall_ratio(pixels: NDArray[Any], roles: Roles) -> float:
    """Window area over gross wall area, from each class's pixels. NaN where there is no wall."""
    wall = pixels[list(roles.wall)].sum()
    if not roles.window or not wall:
        return float("nan")
    return float(metrics.share(pixels[list(roles.window)].sum(), wall))
