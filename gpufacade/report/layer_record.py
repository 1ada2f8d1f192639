"""What the viewer needs of all 42 layers, noted while they stream past."""

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.arrays import to_numpy
from gpufacade.backend.contract import Partitions
from gpufacade.features.extraction import StableRegions


class LayerRecord:
    """A `LayerWatcher` for one photo. Each list has an entry for each layer."""

    def __init__(self) -> None:
        # Two planes of bits: whether a pixel's region ends on its right, and below it.
        # Filling them from one pixel gives any region, so the page needs no labels.
        self.borders: list[NDArray[np.uint8]] = []
        self.first_pixels: list[NDArray[np.intp]] = []  # of each region, so ascending
        # The region of the next layer that each overlaps most, and the same the other way.
        self._coarser: list[NDArray[np.int32]] = []
        self._finer: list[NDArray[np.int32]] = []
        # Whether each region of the next layer continues a track.
        self._is_continued: list[NDArray[np.bool_]] = []
        self._last: Partitions | None = None
        self.stable_in = np.empty((0, 0), bool)  # (stable regions, layers)

    def see_layers(self, first_layer: int, stack: Partitions) -> None:
        [shape] = stack.frames.shapes
        for layer, labels in enumerate(to_numpy(stack.labels).reshape(-1, *shape)):
            ends = [np.diff(labels, axis=axis, append=0).ravel() != 0 for axis in (1, 0)]
            self.borders.append(np.packbits(ends, axis=1, bitorder="little"))
            highest_so_far = np.maximum.accumulate(labels.ravel())
            self.first_pixels.append(np.flatnonzero(np.diff(highest_so_far, prepend=0)))
            fine, coarse = self._last, stack.layers(layer, layer + 1)
            if fine is not None:
                self._coarser.append(to_numpy(backend.hierarchy.best_overlaps(fine, coarse)[0]))
                finer, shared = map(to_numpy, backend.hierarchy.best_overlaps(coarse, fine))
                unions = to_numpy(coarse.areas) + to_numpy(fine.areas)[finer] - shared
                self._finer.append(finer)
                self._is_continued.append(2 * shared > unions)
            self._last = coarse

    def see_stable_layers(self, stable_in: NDArray[np.bool_]) -> None:
        self.stable_in = stable_in

    def lives(self, stable: StableRegions) -> NDArray[np.int32]:
        """(n, layers): the first pixel of what each stable region is in each layer.

        That is its track, then its ancestors; before the track, the largest part that it grew from.
        """
        members = zip(self.first_pixels, self._members(stable), strict=True)
        return np.stack([firsts[chosen] for firsts, chosen in members], axis=1).astype(np.int32)

    def births(self, stable: StableRegions) -> NDArray[np.uint8]:
        """The layer in which each stable region's track starts."""
        members, births = self._members(stable), np.zeros(len(stable), np.uint8)
        for layer, is_continued in enumerate(self._is_continued, 1):
            births[(layer <= stable.layer) & ~is_continued[members[layer]]] = layer
        return births

    def _members(self, stable: StableRegions) -> NDArray[np.intp]:
        """(layers, n): as `lives`, but each is a region's index in its layer."""
        row, column, _ = stable.regions.runs[stable.regions.offsets[:-1]].T
        own_pixels = row * stable.regions.shape[1] + column
        members = np.zeros((len(self.first_pixels), len(stable)), np.intp)
        for layer, first_pixels in enumerate(self.first_pixels):
            own = stable.layer == layer
            members[layer, own] = np.searchsorted(first_pixels, own_pixels[own])
        for layer, coarser in enumerate(self._coarser):
            born = stable.layer <= layer
            members[layer + 1, born] = coarser[members[layer, born]]
        for layer, finer in reversed(list(enumerate(self._finer))):
            unborn = stable.layer > layer
            members[layer, unborn] = finer[members[layer + 1, unborn]]
        return members
