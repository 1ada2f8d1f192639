"""Stream a batch of photos through the layers, and link each layer's regions to the next's."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.stacks import Stack
from gpufacade.regions.layers import SIGMAS
from gpufacade.regions.partition import partitions

STABILITY_LAYERS = 11
"""Layers over which stability is judged: one octave."""


class Hierarchy:
    """int32 tables of all regions so far, by layer and then by photo."""

    def __init__(self, images: Stack) -> None:
        self.images, self.photos = images, len(images.frames)
        self.offsets = [0]  # the first region of each photo in each layer, and then their number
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
        number of pixels that belong to its track in all the STABILITY_LAYERS that end with it."""
        xp, pixels = backend.xp, self.images.frames.pixels
        at_once = backend.device.layers_at_once(pixels)
        ages = xp.zeros(pixels, np.uint8)
        last = None
        for layer in range(0, len(SIGMAS), at_once):
            stack = partitions(self.images, SIGMAS[layer : layer + at_once])
            self._append(stack)
            count, first = len(stack.labels), stack.layers(0, 1)
            if last is None:
                cores = xp.zeros(len(first.areas), np.int32)
            else:
                cores = self._link(last, first, layer - 1, ages)
            if count > 1:
                fine, coarse = stack.layers(0, count - 1), stack.layers(1, count)
                cores = xp.concatenate([cores, self._link(fine, coarse, layer, ages)])
            last = stack.layers(count - 1, count)
            yield stack, cores

    def first_of(self, layer: int) -> int:
        """A layer's first region."""
        return self.offsets[layer * self.photos]

    def _append(self, stack: Partitions) -> None:
        xp, start = backend.xp, self.offsets[-1]
        self.offsets += (start + stack.photo_offsets[1:]).tolist()
        stop = self.offsets[-1]
        if stop > len(self.areas):
            # Coarser layers have ever fewer regions, so this seldom happens twice.
            newest = stop - self.offsets[-1 - self.photos]
            room = stop + newest * min(len(SIGMAS) - self.layers, 13)
            for name in ("areas", "parents", "predecessors"):
                table = xp.arange(room, dtype=np.int32)  # each points at itself until it is linked
                table[:start] = getattr(self, name)[:start]
                setattr(self, name, table)
        self.areas[start:stop] = stack.areas

    def _link(self, fine: Partitions, coarse: Partitions, layer: int, ages: Array) -> Array:
        firsts = self.first_of(layer), self.first_of(layer + 1)
        links = backend.hierarchy.link(fine, coarse, *firsts, self.parents, self.predecessors)
        return backend.hierarchy.count_cores(fine, coarse, links, ages, STABILITY_LAYERS - 1)
