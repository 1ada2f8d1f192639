"""Whole windows and doors, and the window-to-wall ratio, from class maps."""

from collections.abc import Sequence
from itertools import pairwise
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array, RegionSet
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


def label_photos(model: FacadeModel, images: Sequence[Array]) -> list[tuple[Any, Objects]]:
    """The class map and the objects of each of some images of one shape, on the host."""
    found = model.predict_batch([backend.device.upload(image) for image in images])
    classes, confidence = (backend.xp.stack(planes) for planes in zip(*found, strict=True))
    objects = find_objects(classes, confidence, model.roles)
    return list(zip(backend.device.download(classes)[0], objects, strict=True))


def find_objects(classes: Array, confidence: Array, roles: Roles) -> list[Objects]:
    """The objects in (P, H, W) uint8 class maps and their confidences, both on the back end."""
    xp = backend.xp
    photos, height, width = classes.shape
    # Models work on fewer pixels than a large photo has, so a sample of it shows every object.
    step = max(1, min(height, width, isqrt(height * width // _ENOUGH_PIXELS)))
    height, width = height // step, width // step
    sample = np.s_[:, step // 2 : height * step : step, step // 2 : width * step : step]
    kind_of = np.zeros(256, np.uint8)
    kind_of[list(roles.door)], kind_of[list(roles.window)] = DOOR, WINDOW
    # One tall plane serves the whole batch. An empty row keeps each photo from the next.
    kinds, weights = xp.zeros((2, photos, height + 1, width), np.uint8)
    kinds[:, :-1] = xp.take(backend.device.upload(kind_of), classes[sample])
    weights[:, :-1] = confidence[sample]
    _cut_seams(kinds[:, :-1], weights[:, :-1])

    kinds = kinds.reshape(-1, width)
    regions, _ = sets.from_labels(backend.partition.label(kinds), background=0)
    starts = regions.runs[regions.offsets[:-1]]
    kinds, sums, offsets, runs, ends, vertices = backend.device.download(
        kinds[starts[:, 0], starts[:, 1]],
        backend.sums.pooled_sums(regions, weights.reshape(-1, width, 1)),
        regions.offsets,
        regions.runs,
        *backend.polygons.trace(regions, POLYGON_TOLERANCE, MERGE_TOLERANCE),
    )
    regions = RegionSet(regions.shape, offsets, runs)
    areas, boxes, masses = sets.areas(regions), boxes_of(regions), sums[:, 0] / 255
    large = np.flatnonzero(areas >= _LEAST_SHARE * height * width)
    tops = np.arange(photos + 1, dtype=np.int32) * (height + 1)
    objects = []
    for top, span in zip(tops, pairwise(np.searchsorted(boxes[large, 0], tops)), strict=False):
        own, origin = large[slice(*span)], np.array([top, 0], np.int32)
        if len(windows := own[kinds[own] == WINDOW]):
            own = own[masses[own] >= _LEAST_OF_USUAL * np.median(masses[windows])]
        objects.append(
            Objects(
                kinds[own],
                (boxes[own] - np.tile(origin, 2)) * step,
                areas[own] * step**2,
                masses[own] / areas[own],
                [(vertices[ends[index] : ends[index + 1]] - origin) * step for index in own],
            )
        )
    return objects


def _cut_seams(kinds: Array, confidence: Array) -> None:
    """Clear the upright seams of lower confidence, along which neighbouring windows have merged."""
    xp = backend.xp
    photos, height, width = kinds.shape
    side = isqrt(height * width)
    above, aside = round(side * _SEAM_LENGTH / 2), max(1, round(side * _SEAM_REACH))
    if width <= 2 * aside:
        return
    windows = kinds == WINDOW
    padded = xp.zeros((photos, height + 2 * above + 1, width), np.int32)
    padded[:, above + 1 : above + 1 + height] = confidence * windows
    running = xp.cumsum(padded, axis=1, dtype=np.int32)
    strips = running[:, -height:] - running[:, :height]
    flanks = xp.minimum(strips[..., : -2 * aside], strips[..., 2 * aside :])
    inner = np.s_[..., aside:-aside]
    seams = windows[inner] & (strips[inner] * 100 < flanks * _SEAM_PERCENT)
    kinds[inner] *= ~seams


def boxes_of(regions: RegionSet) -> NDArray[np.int32]:
    """The boxes of a host set, as in `Objects`."""
    rows, starts, stops = regions.runs.T
    firsts, lasts = regions.offsets[:-1], regions.offsets[1:] - 1
    left, right = np.minimum.reduceat(starts, firsts), np.maximum.reduceat(stops, firsts)
    return np.stack([rows[firsts], left, rows[lasts] + 1, right], axis=1)


def window_to_wall_ratio(pixels: NDArray[Any], roles: Roles) -> float:
    """Window area over gross wall area, from each class's pixels. NaN where there is no wall."""
    wall = pixels[list(roles.wall)].sum()
    if not roles.window or not wall:
        return float("nan")
    return float(metrics.share(pixels[list(roles.window)].sum(), wall))
