"""Pick the regions that hardly change over an octave of scales."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array, Partitions, RegionSet
from gpufacade.regions.hierarchy import WINDOW, Hierarchy, LayerWatcher, build_hierarchy

LEAST_STABILITY = 0.75
LEAST_AREA = 50


@dataclass(frozen=True)
class Stable:
    """The stable regions of a batch, by photo, then layer, then first pixel.

    `regions`, `parent` and `coarsest` are on the back end, the other columns on the host.
    """

    regions: RegionSet  # in the photos stacked top to bottom
    photo: NDArray[np.int64]
    layer: NDArray[np.int64]  # the middle of the track's best window
    first_layer: NDArray[np.int64]  # with last_layer, the span of all windows that pass
    last_layer: NDArray[np.int64]
    stability: NDArray[np.float32]
    parent: Array  # int32 index of the nearest ancestor that is a stable region, or -1
    coarsest: Partitions


def _passing_windows(tree: Hierarchy) -> list[NDArray[Any]]:
    """Each passing window's track, middle region, its area and the stability, on the host."""
    xp = backend.xp
    total = len(tree.areas)
    own = xp.arange(total, dtype=np.int32)
    predecessors = xp.empty(total + 1, np.int32)
    predecessors[xp.where(tree.successors != own, tree.successors, total)] = own
    # A window's last area is a lower bound for its largest. Waits for the device.
    ends = xp.flatnonzero(tree.cores >= LEAST_STABILITY * tree.areas).astype(np.int32)
    chain = [ends]
    for _ in range(WINDOW - 1):
        chain.append(predecessors[chain[-1]])
    areas = tree.areas[xp.stack(chain)]
    tracks = backend.hierarchy.follow(tree.successors, ends)
    track, middle, area, core, largest = backend.device.download(
        tracks, chain[WINDOW // 2], areas[WINDOW // 2], tree.cores[ends], areas.max(axis=0)
    )
    passes = core >= LEAST_STABILITY * largest
    return [column[passes] for column in (track, middle, area, core / largest)]


def _nearest_ancestors(tree: Hierarchy, chosen: Array, slots: Array) -> Array:
    upward = tree.parents.copy()
    upward[chosen] = chosen
    return slots[backend.hierarchy.follow(upward, tree.parents[chosen])]


def _gather_runs(tree: Hierarchy, slots: Array, count: int) -> RegionSet:
    photos, height, width = tree.coarsest.labels.shape
    parts = [
        backend.runs.collect(stack, slots[first : first + len(stack.areas)], photos)
        for first, stack in tree.middles
    ]
    keys, runs = map(backend.xp.concatenate, zip(*parts, strict=True))
    return backend.runs.group(keys, runs, count, (photos * height, width))


def find_stable(images: Array, on_layers: LayerWatcher | None = None) -> Stable:
    """The stable regions of (P, H, W, 3) images on the back end."""
    xp = backend.xp
    tree = build_hierarchy(images, on_layers)
    track, middle, area, stability = _passing_windows(tree)
    layer, photo = np.divmod(np.searchsorted(tree.offsets, middle, side="right") - 1, len(images))

    order = np.lexsort((layer, -stability, track))
    _, firsts = np.unique(track[order], return_index=True)
    lowest, highest = (bound.reduceat(layer[order], firsts) for bound in (np.minimum, np.maximum))
    best = order[firsts]
    large = np.flatnonzero(area[best] >= LEAST_AREA)
    kept = large[np.lexsort((middle[best[large]], photo[best[large]]))]
    best = best[kept]

    chosen = backend.device.upload(middle[best])
    slots = xp.full(len(tree.areas), -1, np.int32)
    slots[chosen] = xp.arange(len(best), dtype=np.int32)
    return Stable(
        _gather_runs(tree, slots, len(best)),
        photo[best],
        layer[best],
        lowest[kept] - WINDOW // 2,
        highest[kept] + WINDOW // 2,
        stability[best].astype(np.float32),
        _nearest_ancestors(tree, chosen, slots),
        tree.coarsest,
    )
