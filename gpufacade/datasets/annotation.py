"""The one type that every annotation format is read into."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import RegionSet
from gpufacade.backend.stacks import Stack
from gpufacade.errors import DatasetError

SMALLEST_OBJECT = 10  # pixels; smaller ones are specks in a mask


class AnnotatedRegions(NamedTuple):
    regions: RegionSet  # on the host
    classes: NDArray[np.int16]


@dataclass(frozen=True, eq=False)
class Annotation:
    """What is known of one photo, as a class for each pixel and as regions that may overlap."""

    class_map: NDArray[np.int16]  # (H, W) indices into the data set's class names; -1 is void
    blended: int = 0  # pixels that are void because they mix two classes' colours
    find_objects: Callable[[], AnnotatedRegions] | None = field(default=None, repr=False)
    has_size: bool = True  # its file records the photo's size, which reveals a quarter turn

    @property
    def regions(self) -> RegionSet:
        """On the host: the objects drawn, or else the connected areas of one class."""
        return self._objects[0]

    @property
    def region_classes(self) -> NDArray[np.int16]:
        return self._objects[1]

    @cached_property
    def _objects(self) -> AnnotatedRegions:
        return regions_of([self])[0]


def regions_of(annotations: Sequence[Annotation]) -> list[AnnotatedRegions]:
    """The `regions` and `region_classes` of each, with one pass through the back end for all."""
    areas = iter(_connected_areas([it.class_map for it in annotations if not it.find_objects]))
    return [it.find_objects() if it.find_objects else next(areas) for it in annotations]


def _connected_areas(class_maps: Sequence[NDArray[np.int16]]) -> list[AnnotatedRegions]:
    if not class_maps:
        return []
    from gpufacade.regions import sets

    frames, classes = Stack.of(class_maps)
    pieces = backend.partition.components(Stack(frames, classes + 1))  # void becomes background
    found = []
    by_photo = sets.unstacked(sets.to_host(sets.from_partitions(pieces)), frames)
    for regions, class_map in zip(by_photo, class_maps, strict=True):
        first_runs = regions.runs[regions.offsets[:-1]]
        found.append(AnnotatedRegions(regions, class_map[first_runs[:, 0], first_runs[:, 1]]))
    return found


class Canvas(NamedTuple):
    """The upright photo that an annotation has to fit."""

    path: Path
    shape: tuple[int, int]

    def check(self, source: Path, shape: tuple[int, ...]) -> None:
        if shape == self.shape:
            return
        hint = "; was it drawn without the photo's EXIF rotation?" * (shape == self.shape[::-1])
        raise DatasetError(
            f"{source} is for {shape[1]}×{shape[0]} pixels, but its photo {self.path} is "
            f"{self.shape[1]}×{self.shape[0]}{hint}"
        )


class Source(Protocol):
    """A small, picklable handle on one photo's annotation."""

    @property
    def files(self) -> tuple[Path, ...]: ...

    def read(self, canvas: Canvas, lookup: Mapping[str, int]) -> Annotation:
        """`lookup` has the index in the data set, or -1, of each of the source's class names."""
