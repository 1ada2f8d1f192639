"""Whole windows, doors and other objects, from class maps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isqrt, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.stacks import Frames, Shape, Stack
from gpufacade.facades.roles import Roles
from gpufacade.features.paper.table import MERGE_TOLERANCE, POLYGON_TOLERANCE
from gpufacade.geometry.borders import Box
from gpufacade.geometry.framing import Framing
from gpufacade.regions import sets

KINDS = ("window", "door")
WINDOW, DOOR = 1, 2  # places in KINDS, counted from 1

_ENOUGH_PIXELS = 500_000  # for each view of a photo
_MOST_PIXELS = 1 << 23  # that the back end tallies for one photo

# Chosen on held-out folds of CMP, ECP and eTRIMS training photos. Lengths are shares of the side of
# a square as large as what the model sees at once: the photo, or one of its views.
_SEAM_LENGTH = 1 / 18
_SEAM_REACH = 1 / 50  # how far to the left and right a seam is compared
_SEAM_PERCENT = 90  # of the confidence there
LEAST_SHARE = 1 / 10_000  # of that area
_LEAST_OF_USUAL = 1 / 4  # of the summed confidence of the photo's median window, or like object


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """Objects of one photo, as NumPy columns, in raster order of their first pixels.

    Attributes
    ----------
    boxes : (n, 4) int32
        Top, left, and the row and the column after the last.
    areas : (n,) int64
        In pixels.
    scores : (n,) float64
        The mean confidence of the pixels, from 0 to 1.
    polygons : list of (v, 2) int32
        The simplified outer boundaries, as (row, column) of pixel corners, clockwise.

    Examples
    --------
    >>> import gpufacade as gf
    >>> from gpufacade.datasets.synthetic import draw_facade
    >>> windows = gf.FacadeModel.load("street").measure(draw_facade(0)[0]).windows
    >>> windows.boxes.shape == (len(windows), 4)
    True
    """

    boxes: NDArray[np.int32]
    areas: NDArray[np.int64]
    scores: NDArray[np.float64]
    polygons: list[NDArray[np.int32]]

    def __len__(self) -> int:
        return len(self.areas)

    def __repr__(self) -> str:
        return f"<Objects: {len(self)}>"

    def take(self, wanted: NDArray[Any]) -> "Objects":
        """Some of them, by a boolean mask or by indices."""
        rows = np.arange(len(self))[wanted]
        polygons = [self.polygons[row] for row in rows]
        return Objects(self.boxes[rows], self.areas[rows], self.scores[rows], polygons)


class WindowScores(NamedTuple):
    """What the scores of a model's windows mean. They are higher with some presets than others."""

    least: float = 0  # an area with less is no window
    sure: float = 0  # a photo without such a window gets no figures


class Found(NamedTuple):
    """One photo's objects of several kinds."""

    kinds: NDArray[np.uint8]
    objects: Objects

    def of_kind(self, kind: int) -> Objects:
        return self.objects.take(self.kinds == kind)


class Pieces(NamedTuple):
    """One photo's connected areas, as the back end tallied them. Sorting them out takes many small
    steps, so a job leaves that to `found` in its last step, away from the thread that feeds a GPU.
    """

    tallies: NDArray[np.int64]  # (n, 7): the box, the area, and the sums of kind and confidence
    ends: NDArray[np.int32]  # (n + 1,) of their outlines, in the batch's vertices
    vertices: NDArray[np.int32]  # from the first of those on
    top: int  # the photo's first row in the batch
    step: int  # the photo's pixels for each that was tallied, along a side
    view_area: int  # in the tallied pixels
    cut: int | None  # see `_opened`
    framing: Framing
    least_score: float | None  # of a window; None if these are not windows and doors

    def found(self) -> Found:
        boxes, (areas, kind_sums, sums) = self.tallies[:, :4].astype(np.int32), self.tallies.T[4:]
        kinds, masses = (kind_sums // areas).astype(np.uint8), sums / 255
        own = np.flatnonzero(areas >= LEAST_SHARE * self.view_area)
        reach = isqrt(self.view_area) // 2 if self.framing.views else None
        are_openings = self.least_score is not None
        own = own[~_are_scraps(kinds[own], masses[own], boxes[own], reach, are_openings)]
        own = own[(kinds[own] != WINDOW) | (masses[own] / areas[own] >= (self.least_score or 0))]
        ends = (self.ends - self.ends[0]).tolist()
        vertices = (self.vertices - np.array([self.top, 0], np.int32)) * self.step
        polygons = [vertices[ends[index] : ends[index + 1]] for index in own]
        scores = masses[own] / areas[own]
        objects = Objects(boxes[own] * self.step, areas[own] * self.step**2, scores, polygons)
        found = Found(kinds[own], objects)
        if self.cut is None:
            return found
        return _turned_back(found, self.cut * self.step, self.framing.box)


def find_openings(
    classes: Stack,
    confidence: Stack,
    framings: Sequence[Framing],
    roles: Roles,
    least_score: float = 0,
) -> list[Pieces]:
    """The objects of the kinds WINDOW and DOOR in uint8 class maps, given their confidences.

    A window needs at least that score.
    """
    kind_of = np.zeros(256, np.uint8)
    kind_of[list(roles.door)], kind_of[list(roles.window)] = DOOR, WINDOW
    return _find(classes, confidence, framings, kind_of, least_score)


def find_others(
    classes: Stack, confidence: Stack, framings: Sequence[Framing], wanted: Sequence[int]
) -> list[Found]:
    """The objects of any classes. An object's kind is its class plus 1."""
    kind_of = np.zeros(256, np.uint8)
    kind_of[list(wanted)] = np.add(wanted, 1)
    return [pieces.found() for pieces in _find(classes, confidence, framings, kind_of, None)]


def sampling_step(shape: Shape, view_area: int) -> int:
    """Models work on fewer pixels than a large photo has, so a sample of it shows every object."""
    least = isqrt((prod(shape) - 1) // _MOST_PIXELS) + 1
    return min(*shape, max(least, isqrt(view_area // _ENOUGH_PIXELS)))


def _find(
    classes: Stack,
    confidence: Stack,
    framings: Sequence[Framing],
    kind_of: NDArray[np.uint8],
    least_score: float | None,
) -> list[Pieces]:
    shapes = classes.frames.shapes
    steps = [sampling_step(it.shape, it.view_area) for it in framings]
    frames = Frames((h // step, w // step) for (h, w), step in zip(shapes, steps, strict=True))
    if max(steps) > 1:
        sides = [(step, step) for step in steps]
        classes = backend.painting.block_centres(classes, sides, frames)
        confidence = backend.painting.block_centres(confidence, sides, frames)
    kinds = Stack(frames, backend.xp.take(backend.device.upload(kind_of), classes.values))
    if any(framing.hides_pixels for framing in framings):
        kinds = Stack(frames, kinds.values * (confidence.values > 0))
    kinds, confidence, cuts = _opened(kinds, confidence, framings, steps)
    view_areas = [
        it.view_area * prod(shape) // prod(it.shape)
        for it, shape in zip(framings, frames.shapes, strict=True)
    ]

    pieces = backend.partition.components(
        kinds if least_score is None else _without_seams(kinds, confidence, view_areas)
    )
    regions = sets.from_partitions(pieces)
    outlines = backend.polygons.trace(regions, POLYGON_TOLERANCE, MERGE_TOLERANCE)
    extents, kind_sums, sums, ends, vertices = backend.device.download(  # waits for the device
        backend.tallies.extents(pieces),
        backend.tallies.totals(pieces, Stack(frames, kinds.values[:, None])),
        backend.tallies.totals(pieces, Stack(frames, confidence.values[:, None])),
        *outlines,
    )
    tallies = np.column_stack([extents[:5].T, kind_sums, sums]).astype(np.int64)
    return [
        Pieces(
            tallies[first:stop],
            ends[first : stop + 1],
            vertices[ends[first] : ends[stop]],
            frames.tops[photo],
            steps[photo],
            view_areas[photo],
            cuts.get(photo),
            framings[photo],
            least_score,
        )
        for photo, (first, stop) in enumerate(pairwise(pieces.photo_offsets))
    ]


def _opened(
    kinds: Stack, confidence: Stack, framings: Sequence[Framing], steps: Sequence[int]
) -> tuple[Stack, Stack, dict[int, int]]:
    """Turn each closed panorama, so that its edges meet at a column that cuts the fewest objects.

    Also gives, by photo, how many columns have gone from its left to its right.
    """
    cuts: dict[int, int] = {}
    if any(framing.wraps for framing in framings):
        kinds, confidence = (Stack(it.frames, it.values.copy()) for it in (kinds, confidence))
    for photo, (framing, step) in enumerate(zip(framings, steps, strict=True)):
        if framing.wraps:
            columns = np.s_[:, framing.box.left // step : framing.box.right // step]
            planes = [it.pictures()[photo][columns] for it in (kinds, confidence)]
            [crossed] = backend.device.download((planes[0] > 0).sum(axis=0))  # waits for the device
            cuts[photo] = int(crossed.argmin())
            for plane in planes:
                plane[...] = backend.xp.roll(plane, -cuts[photo], axis=1)
    return kinds, confidence, cuts


def _turned_back(found: Found, cut: int, box: Box) -> Found:
    """Objects of an `_opened` panorama in its own columns. One that lies on the join starts before
    the right edge and reaches past it."""
    kinds, objects = found
    shifts = np.where(objects.boxes[:, 1] + cut < box.right, cut, cut - box.shape[1])
    moves = np.column_stack([0 * shifts, shifts]).astype(np.int32)
    polygons = [polygon + move for polygon, move in zip(objects.polygons, moves, strict=True)]
    moved = replace(objects, boxes=objects.boxes + np.tile(moves, 2), polygons=polygons)
    order = np.lexsort((moved.boxes[:, 1], moved.boxes[:, 0]))
    return Found(kinds[order], moved.take(order))


def _without_seams(kinds: Stack, confidence: Stack, view_areas: Sequence[int]) -> Stack:
    """Clear the upright seams of lower confidence, along which neighbouring windows have merged."""
    sides = map(isqrt, view_areas)
    reaches = [
        (round(side * _SEAM_LENGTH / 2), max(1, round(side * _SEAM_REACH))) for side in sides
    ]
    return backend.seams.cut_seams(kinds, confidence.values, WINDOW, reaches, _SEAM_PERCENT)


def _are_scraps(
    kinds: NDArray[np.uint8],
    masses: NDArray[np.float64],
    boxes: NDArray[np.int32],
    reach: int | None,
    are_openings: bool,
) -> NDArray[np.bool_]:
    """Each is held against its like in the whole photo, or against those within `reach`, since the
    houses of a strip or a panorama differ. Doors are too few to say what is usual, so they are held
    against the windows."""
    judges = np.full_like(kinds, WINDOW) if are_openings else kinds
    usual, middles = np.zeros(len(kinds)), (boxes[:, :2] + boxes[:, 2:]) // 2
    for kind in np.intersect1d(judges, kinds):
        own, places = masses[kinds == kind], middles[kinds == kind]
        if reach is None:
            usual[judges == kind] = np.median(own)
            continue
        for index in np.flatnonzero(judges == kind):
            near = own[abs(places - middles[index]).max(axis=1) <= reach]
            usual[index] = np.median(near if len(near) else own)
    return masses < _LEAST_OF_USUAL * usual
