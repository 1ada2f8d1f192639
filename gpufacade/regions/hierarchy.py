"""Stream a batch of photos through the layers, and link each layer's regions to the next's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array, Partitions
from gpufacade.regions.layers import SIGMAS
from gpufacade.regions.partition import partitions

WINDOW = 11
"""Layers over which stability is judged: one octave."""

LayerWatcher = Callable[[int, Partitions], None]


@dataclass(frozen=True)
class Hierarchy:
    """Tables of the regions of all layers, plane after plane: plane = layer * photos + photo."""

    offsets: NDArray[np.int64]  # the first region of each plane, on the host
    areas: Array
    parents: Array  # the region of the next layer that it overlaps most; itself in the last layer
    successors: Array  # the parent where that continues the track, else the region itself
    cores: Array  # pixels that belong to the track in all WINDOW layers that end with this one
    middles: list[tuple[int, Partitions]]  # runs of layers that can be a window's middle, by region
    coarsest: Partitions


def _steps(
    before: Partitions | None, stack: Partitions, photos: int
) -> Iterator[tuple[Partitions, Partitions]]:
    """Pairs of fine and coarse planes: from the last layer into the stack, then within it."""
    planes = len(stack.labels)
    if before is not None:
        yield before, stack.planes(0, photos)
    if planes > photos:
        yield stack.planes(0, planes - photos), stack.planes(photos, planes)


def build_hierarchy(images: Array, on_layers: LayerWatcher | None = None) -> Hierarchy:
    """Trace (P, H, W, 3) images through the scale space, holding few layers' labels at a time."""
    xp = backend.xp
    photos, height, width, _ = images.shape
    at_once = max(1, backend.device.planes_at_once(height * width) // photos)
    ages = xp.zeros((photos, height, width), np.uint8)
    no_labels = xp.empty((0, height, width), np.int32)
    offsets, plane = [0], 0  # `plane` is the first that has no parents yet
    areas, parents, successors, cores, middles = [], [], [], [], []
    last = None
    for layer in range(0, len(SIGMAS), at_once):
        stack = partitions(images, SIGMAS[layer : layer + at_once])
        if on_layers is not None:
            on_layers(layer, stack)
        if layer + at_once > WINDOW // 2 and layer < len(SIGMAS) - WINDOW // 2:
            middles.append((offsets[-1], replace(stack, labels=no_labels)))
        offsets += (offsets[-1] + stack.region_offsets[1:]).tolist()
        areas.append(stack.areas)
        for fine, coarse in _steps(last, stack, photos):
            parent, overlap = backend.hierarchy.best_overlaps(fine, coarse)
            # Intersection over union above one half.
            continues = 3 * overlap > fine.areas + coarse.areas[parent]
            links = xp.where(continues, parent, np.int32(-1))
            cores.append(backend.hierarchy.count_cores(fine, coarse, links, ages, WINDOW - 1))
            own = xp.arange(offsets[plane], offsets[plane] + len(parent), dtype=np.int32)
            parents.append(parent + offsets[plane + photos])
            successors.append(xp.where(continues, parents[-1], own))
            plane += len(fine.labels)
        last = stack.planes(len(stack.labels) - photos, len(stack.labels))
    assert last is not None
    roots = xp.arange(offsets[plane], offsets[-1], dtype=np.int32)
    return Hierarchy(
        np.array(offsets),
        xp.concatenate(areas),
        xp.concatenate([*parents, roots]),
        xp.concatenate([*successors, roots]),
        xp.concatenate([xp.zeros(offsets[photos], np.int32), *cores]),
        middles,
        last,
    )
