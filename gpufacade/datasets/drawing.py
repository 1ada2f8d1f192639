"""Objects drawn on a photo, in whatever tool, and how they become an annotation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from gpufacade.backend.contract import RegionSet
from gpufacade.datasets.annotation import AnnotatedRegions, Annotation, Canvas
from gpufacade.datasets.classes import BACKGROUND, VOID
from gpufacade.errors import DatasetError
from gpufacade.geometry.shapes import Points, Runs, bitmap_runs, polygon_runs, union
from gpufacade.io.text import parsing

Piece: TypeAlias = Points | Callable[[Canvas], Runs]
"""A polygon in pixels, or a function for what can be drawn only once the photo is known."""

_UNCOVERED = -2
# Tools let a point stray a little past the edge; one this far out was drawn on another photo.
_OVERHANG = 0.1


class Drawn(NamedTuple):
    label: str
    parts: Sequence[Piece]
    is_crowd: bool = False  # many objects in one outline: it has pixels, but is no object itself


@dataclass(frozen=True, slots=True, eq=False)
class Drawing:
    """Smaller objects lie on top, and what none covers is one region of background."""

    path: Path
    objects: Sequence[Drawn]
    shape: tuple[int, int] | None = None  # of the photo, where the format records it

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    def read(self, canvas: Canvas, lookup: Mapping[str, int]) -> Annotation:
        if self.shape:
            canvas.check(self.path, self.shape)
        if unknown := {drawn.label for drawn in self.objects} - lookup.keys():
            raise DatasetError(f"{self.path} has the class {min(unknown)!r}, which is not known")
        self._check_units(canvas)
        with parsing(self.path, "a valid annotation"):
            regions = [(self._runs(drawn, canvas), lookup[drawn.label]) for drawn in self.objects]

        class_map = np.full(canvas.shape, _UNCOVERED, np.int16)
        # Of two with one area, the later lies on top.
        for runs, index in sorted(regions, key=lambda r: int((r[0][:, 1] - r[0][:, 2]).sum())):
            for row, first, stop in runs.tolist():
                class_map[row, first:stop] = index
        uncovered = class_map == _UNCOVERED
        class_map[uncovered] = background = lookup.get(BACKGROUND, VOID)
        regions = [
            it for it, drawn in zip(regions, self.objects, strict=True) if not drawn.is_crowd
        ]
        regions.append((bitmap_runs(uncovered), background))
        objects = partial(_as_objects, regions, canvas.shape)
        return Annotation(class_map, find_objects=objects, has_size=bool(self.shape))

    def _check_units(self, canvas: Canvas) -> None:
        parts = (part for drawn in self.objects for part in drawn.parts if not callable(part))
        if 0 < max((part.max(initial=0) for part in parts), default=0) <= 1 + _OVERHANG:
            raise DatasetError(
                f"in {self.path}, no coordinate exceeds 1 for {canvas.path.name}: they must be "
                "pixels, so multiply fractions by the photo's width and height"
            )

    def _runs(self, drawn: Drawn, canvas: Canvas) -> Runs:
        size = np.array(canvas.shape[::-1])
        parts = []
        for part in drawn.parts:
            if callable(part):
                parts.append(part(canvas))
                continue
            beyond = part > (1 + _OVERHANG) * size
            # A recorded size vouches for the rest, unless only it was updated in a resizing.
            if beyond.any() and (not self.shape or beyond.all(axis=0).any()):
                x, y = part.max(axis=0)
                raise DatasetError(
                    f"{self.path} has a {drawn.label} that reaches to x = {x:g}, y = {y:g}, but "
                    f"its photo {canvas.path} is {size[0]}×{size[1]}; was it resized or rotated?"
                )
            parts.append(polygon_runs(part, canvas.shape))
        return union(parts, canvas.shape[1])


@dataclass(frozen=True, slots=True)
class DrawingFile:
    """A drawing that has a file of its own, which is parsed when it is needed."""

    path: Path
    parse: Callable[[Path], Drawing]

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    def read(self, canvas: Canvas, lookup: Mapping[str, int]) -> Annotation:
        return self.parse(self.path).read(canvas, lookup)


def _as_objects(regions: list[tuple[Runs, int]], shape: tuple[int, int]) -> AnnotatedRegions:
    kept = [(runs, index) for runs, index in regions if len(runs) and index != VOID]
    offsets = np.cumsum([0, *(len(runs) for runs, _ in kept)], dtype=np.int32)
    runs = np.concatenate([np.empty((0, 3), np.int32), *(runs for runs, _ in kept)])
    classes = np.array([index for _, index in kept], np.int16)
    return AnnotatedRegions(RegionSet(shape, offsets, runs), classes)
