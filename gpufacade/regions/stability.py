"""Pick the regions that hardly change over an octave of scales."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array, Partitions, RegionSet
from gpufacade.regions.hierarchy import WINDOW, Hierarchy
from gpufacade.regions.layers import SIGMAS

LEAST_STABILITY = 0.75
LEAST_AREA = 50

LayerWatcher = Callable[[int, Partitions], None]

_HALF = WINDOW // 2
_RUNS_HELD = 1 << 23  # past this, windows are judged so that old layers can be dropped
# A track that is stable so far: its best window, and the span of the middles of all that pass.
_TRACK = np.dtype(
    [(name, np.int32) for name in ("start", "middle", "area", "lowest", "highest")]
    + [("stability", np.float64)]
)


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


def _windows(tree: Hierarchy, cores: Array) -> Array:
    """The windows that may pass and that end in the newest regions, whose cores are given.

    Rows: the track's first region, the middle one, its area, the core and the largest area.
    """
    xp, first = backend.xp, tree.offsets[-1] - len(cores)
    # A window's last area is a lower bound for its largest. Waits for the device.
    ends = xp.flatnonzero(cores >= LEAST_STABILITY * tree.areas[first : tree.offsets[-1]])
    chain = [(ends + first).astype(np.int32)]
    for _ in range(WINDOW - 1):
        chain.append(tree.predecessors[chain[-1]])
    areas = tree.areas[xp.stack(chain)]
    starts = backend.hierarchy.follow(tree.predecessors, chain[-1])
    return xp.stack([starts, chain[_HALF], areas[_HALF], cores[ends], areas.max(axis=0)])


def _passing(columns: Array, wanted: Array) -> NDArray[Any]:
    """A track on the host for each of the wanted windows that passes. Waits for the device."""
    picked = backend.xp.take(columns, backend.xp.flatnonzero(wanted), axis=1)
    start, middle, area, core, largest = backend.device.download(picked)[0]
    windows = np.empty(len(middle), _TRACK)
    windows["start"], windows["area"], windows["stability"] = start, area, core / largest
    windows["middle"] = windows["lowest"] = windows["highest"] = middle
    return np.compress(core >= LEAST_STABILITY * largest, windows)


def _merged(tracks: NDArray[Any]) -> NDArray[Any]:
    """One row for each track: its most stable window, and the finest of those."""
    tracks = tracks[np.lexsort((tracks["middle"], -tracks["stability"], tracks["start"]))]
    _, firsts = np.unique(tracks["start"], return_index=True)
    best = tracks[firsts]
    best["lowest"] = np.minimum.reduceat(tracks["lowest"], firsts)
    best["highest"] = np.maximum.reduceat(tracks["highest"], firsts)
    return best


def _runs_of(
    wanted: NDArray[np.int32], held: list[tuple[int, Partitions]], photos: int
) -> Iterator[tuple[Array, Array]]:
    """The wanted regions' numbers and runs, from the layers that are still held."""
    for first, stack in held:
        own = wanted[(wanted >= first) & (wanted < first + len(stack.areas))]
        if len(own):
            numbers = backend.device.upload(own)
            slots = backend.xp.full(len(stack.areas), -1, np.int32)
            slots[numbers - first] = numbers
            yield backend.runs.collect(stack, slots, photos)


def _rows_of(numbers: Array, chosen: NDArray[np.int32]) -> Array:
    """Where each region number stands in `chosen`, or -1."""
    order = np.argsort(chosen)
    table = np.stack([np.append(chosen[order], np.iinfo(np.int32).max), np.append(order, -1)])
    ascending, rows = backend.device.upload(table.astype(np.int32))
    at = backend.xp.searchsorted(ascending, numbers)
    return backend.xp.where(ascending[at] == numbers, rows[at], np.int32(-1))


def find_stable(images: Array, on_layers: LayerWatcher | None = None) -> Stable:
    """The stable regions of (P, H, W, 3) images on the back end.

    `on_layers` is shown each stack of partitions, with the index of its first layer.
    """
    xp, tree = backend.xp, Hierarchy(images)
    photos, height, width, _ = images.shape
    no_labels = xp.empty((0, height, width), np.int32)
    tracks = np.empty(0, _TRACK)
    found = [(xp.empty(0, np.int32), xp.empty((0, 3), np.int32))]
    held, cores, windows, judged = [], [], [], 0
    for stack, new_cores in tree.grow():
        if on_layers is not None:
            on_layers(tree.layers - len(stack.labels) // photos, stack)
        held.append((tree.offsets[-1] - len(stack.areas), replace(stack, labels=no_labels)))
        cores.append(new_cores)
        if tree.layers == len(SIGMAS) or sum(len(old.runs) for _, old in held) > _RUNS_HELD:
            windows.append(_windows(tree, xp.concatenate(cores)))
            large = _passing(windows[-1], windows[-1][2] >= LEAST_AREA)
            tracks = _merged(np.concatenate([tracks, large]))
            improved = tracks["middle"] >= judged
            found += _runs_of(tracks["middle"][improved], held, photos)
            judged = tree.offsets[max(tree.layers - _HALF, 0) * photos]
            held = [(first, old) for first, old in held if first + len(old.areas) > judged]
            cores = []

    # Most windows are too small, and matter only in a track that also has a large one.
    every = xp.concatenate(windows, axis=1)
    small = _passing(every, (every[2] < LEAST_AREA) & (_rows_of(every[0], tracks["start"]) >= 0))
    tracks = _merged(np.concatenate([tracks, small]))
    tracks = tracks[tracks["area"] >= LEAST_AREA]
    tracks = tracks[np.lexsort((tracks["middle"], tree.place(tracks["middle"])[1]))]
    layer, photo = tree.place(tracks["middle"])
    numbers, runs = map(xp.concatenate, zip(*found, strict=True))
    rows = _rows_of(numbers, tracks["middle"])
    kept = xp.flatnonzero(rows >= 0)  # a later window may have beaten a region; waits
    chosen = backend.device.upload(tracks["middle"])
    parents = tree.parents[chosen]
    tree.parents[chosen] = chosen  # so that climbing stops at a stable region
    return Stable(
        backend.runs.group(rows[kept], runs[kept], len(tracks), (photos * height, width)),
        photo,
        layer,
        tree.place(tracks["lowest"])[0] - _HALF,
        tree.place(tracks["highest"])[0] + _HALF,
        tracks["stability"].astype(np.float32),
        _rows_of(backend.hierarchy.follow(tree.parents, parents), tracks["middle"]),
        stack.planes(len(stack.labels) - photos, len(stack.labels)),
    )
