"""Stream a batch of photos through the layers, and link each layer's regions to the next's."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array, Partitions
from gpufacade.regions.layers import SIGMAS
from gpufacade.regions.partition import partitions

WINDOW = 11
"""Layers over which stability is judged: one octave."""


class Hierarchy:
    """int32 tables of all regions so far, plane after plane: plane = layer * photos + photo."""

    def __init__(self, images: Array) -> None:
        self.images, self.photos = images, len(images)
        self.offsets = [0]  # the first region of each plane, and then their number
        empty = backend.xp.empty(0, np.int32)
        self.areas: Array = empty
        # The region of the next layer that it overlaps most; itself in the last layer.
        self.parents: Array = empty
        # The region before it in its track; itself where a track starts.
        self.predecessors: Array = empty

    @property
    def layers(self) -> int:
        return (len(self.offsets) - 1) // self.photos

    def place(self, regions: NDArray[np.int32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The layers and photos of regions whose numbers are on the host."""
        return np.divmod(np.searchsorted(self.offsets, regions, side="right") - 1, self.photos)

    def grow(self) -> Iterator[tuple[Partitions, Array]]:
        """Add a few layers at a time. Yield their partitions, and for each of their regions the
        number of pixels that belong to its track in all WINDOW layers that end with it."""
        xp = backend.xp
        photos, height, width, _ = self.images.shape
        at_once = max(1, backend.device.planes_at_once(height * width) // photos)
        ages = xp.zeros((photos, height, width), np.uint8)
        last = None
        for layer in range(0, len(SIGMAS), at_once):
            stack = partitions(self.images, SIGMAS[layer : layer + at_once])
            self._append(stack)
            planes, first = len(stack.labels), stack.planes(0, photos)
            if last is None:
                cores = xp.zeros(len(first.areas), np.int32)
            else:
                cores = self._link(last, first, (layer - 1) * photos, ages)
            if planes > photos:
                fine, coarse = stack.planes(0, planes - photos), stack.planes(photos, planes)
                cores = xp.concatenate([cores, self._link(fine, coarse, layer * photos, ages)])
            last = stack.planes(planes - photos, planes)
            yield stack, cores

    def _append(self, stack: Partitions) -> None:
        xp, start = backend.xp, self.offsets[-1]
        self.offsets += (start + stack.region_offsets[1:]).tolist()
        stop = self.offsets[-1]
        if stop >= len(self.areas):
            # Coarser layers have ever fewer regions, so this seldom happens twice.
            newest = stop - self.offsets[-1 - self.photos]
            room = stop + 1 + newest * min(len(SIGMAS) - self.layers, 13)
            for name in ("areas", "parents", "predecessors"):
                table = xp.empty(room, np.int32)
                table[:start] = getattr(self, name)[:start]
                setattr(self, name, table)
        self.areas[start:stop] = stack.areas
        own = xp.arange(start, stop, dtype=np.int32)
        self.parents[start:stop] = self.predecessors[start:stop] = own

    def _link(self, fine: Partitions, coarse: Partitions, plane: int, ages: Array) -> Array:
        xp = backend.xp
        parent, overlap = backend.hierarchy.best_overlaps(fine, coarse)
        continues = 3 * overlap > fine.areas + coarse.areas[parent]  # intersection over union > ½
        links = xp.where(continues, parent, np.int32(-1))
        start, coarse_start = self.offsets[plane], self.offsets[plane + self.photos]
        own = slice(start, start + len(parent))
        # A region whose track ends writes to -1: the spare entry after the last region.
        self.predecessors[coarse_start : self.offsets[-1] + 1][links] = self.parents[own]
        self.parents[own] = parent + coarse_start
        return backend.hierarchy.count_cores(fine, coarse, links, ages, WINDOW - 1)
