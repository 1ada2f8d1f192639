"""Pick the regions that hardly change over an octave of scales."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array, Partitions, RegionSet
from gpufacade.backend.stacks import Stack
from gpufacade.regions.hierarchy import STABILITY_LAYERS, Hierarchy
from gpufacade.regions.layers import SIGMAS

LEAST_STABILITY = 0.75
LEAST_AREA = 50

_HALF = STABILITY_LAYERS // 2
# A track that is stable so far: its best window, and the span of the middles of all that pass.
_TRACK = np.dtype(
    [(name, np.int32) for name in ("start", "middle", "area", "lowest", "highest")]
    + [("stability", np.float64)]
)


class Limits(NamedTuple):
    """The least that a stable region has."""

    area: int = LEAST_AREA
    stability: float = LEAST_STABILITY  # above 0, which even a track that is too short has


USUAL_LIMITS = Limits()


class LayerWatcher(Protocol):
    """Is shown what `find_stable` works out but does not return."""

    def see_layers(self, first_layer: int, stack: Partitions) -> None:
        """Called with each stack of partitions in turn."""

    def see_stable_layers(self, stable_in: NDArray[np.bool_]) -> None:
        """Called last, with (stable regions, layers): whether a passing window holds the layer.

        A track may pass, fail and pass again, so its span of layers can have gaps.
        """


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


def _windows(tree: Hierarchy, cores: Array, least: float) -> Array:
    """The windows that may pass and that end in the newest regions, whose cores are given.

    Rows: the track's first region, the middle one, its area, the core and the largest area.
    """
    xp, first = backend.xp, tree.offsets[-1] - len(cores)
    # A window's last area is a lower bound for its largest; 0.999 allows for rounding.
    # Waits for the device.
    ends = xp.flatnonzero(cores >= 0.999 * least * tree.areas[first : tree.offsets[-1]])
    chain = [(ends + first).astype(np.int32)]
    for _ in range(STABILITY_LAYERS - 1):
        chain.append(tree.predecessors[chain[-1]])
    areas = tree.areas[xp.stack(chain)]
    starts = backend.hierarchy.follow(tree.predecessors, chain[-1])
    return xp.stack([starts, chain[_HALF], areas[_HALF], cores[ends], areas.max(axis=0)])


def _passing(columns: Array, wanted: Array, least: float) -> NDArray[Any]:
    """A track on the host for each of the wanted windows that passes. Waits for the device."""
    picked = backend.xp.take(columns, backend.xp.flatnonzero(wanted), axis=1)
    start, middle, area, core, largest = backend.device.download(picked)[0]
    windows = np.empty(len(middle), _TRACK)
    windows["start"], windows["area"], windows["stability"] = start, area, core / largest
    windows["middle"] = windows["lowest"] = windows["highest"] = middle
    return np.compress(windows["stability"] >= least, windows)


def _merged(tracks: NDArray[Any]) -> NDArray[Any]:
    """One row for each track: its most stable window, and the finest of those."""
    # One plain sort: sorting by all three keys would keep a GPU waiting five times as long.
    tracks = tracks.take(np.argsort(tracks["start"].astype(np.int64) << 32 | tracks["middle"]))
    firsts = np.flatnonzero(np.diff(tracks["start"], prepend=-1))
    most = np.maximum.reduceat(tracks["stability"], firsts)
    most_stable = np.flatnonzero(
        tracks["stability"] == most.repeat(np.diff(firsts, append=len(tracks)))
    )
    best = tracks.take(most_stable[np.searchsorted(most_stable, firsts)])
    best["lowest"] = np.minimum.reduceat(tracks["lowest"], firsts)
    best["highest"] = np.maximum.reduceat(tracks["highest"], firsts)
    return best


def _runs_of(
    wanted: NDArray[np.int32], held: list[tuple[int, Partitions]]
) -> Iterator[tuple[Array, Array]]:
    """The wanted regions' numbers and runs, from the layers that are still held."""
    if not len(wanted):
        return
    lowest, stop = held[0][0], held[-1][0] + len(held[-1][1].areas)
    numbers, slots = backend.device.upload(wanted), backend.xp.full(stop - lowest, -1, np.int32)
    slots[numbers - lowest] = numbers
    for first, stack in held:
        if ((wanted >= first) & (wanted < first + len(stack.areas))).any():
            yield backend.runs.collect(stack, slots[first - lowest :])


def _rows_of(numbers: Array, chosen: NDArray[np.int32]) -> Array:
    """Where each region number stands in `chosen`, or -1."""
    order = np.argsort(chosen)
    table = np.stack([np.append(chosen[order], np.iinfo(np.int32).max), np.append(order, -1)])
    ascending, rows = backend.device.upload(table.astype(np.int32))
    at = backend.xp.searchsorted(ascending, numbers)
    return backend.xp.where(ascending[at] == numbers, rows[at], np.int32(-1))


def _stable_layers(
    tree: Hierarchy, windows: Array, starts: NDArray[np.int32], least: float
) -> NDArray[np.bool_]:
    """For the tracks with these starts, the layers of all their windows that pass."""
    passing = _passing(windows, _rows_of(windows[0], starts) >= 0, least)
    order = np.argsort(starts)
    rows = order[np.searchsorted(starts, passing["start"], sorter=order)]
    middles = tree.place(passing["middle"])[0]
    stable_in = np.zeros((len(starts), len(SIGMAS)), bool)
    stable_in[rows[:, None], middles[:, None] + np.arange(-_HALF, _HALF + 1)] = True
    return stable_in


def find_stable(
    images: Stack, on_layers: LayerWatcher | None = None, limits: Limits = USUAL_LIMITS
) -> Stable:
    """The stable regions of RGB images."""
    xp, tree = backend.xp, Hierarchy(images)
    no_labels = xp.empty((0, images.frames.pixels), np.int32)
    tracks = np.empty(0, _TRACK)
    saved: list[tuple[Array, Array]] = []  # numbers and runs, from the layers that were let go
    held, cores, windows, judged = [], [], [], 0
    for stack, new_cores in tree.grow():
        if on_layers is not None:
            on_layers.see_layers(tree.layers - len(stack.labels), stack)
        held.append((tree.offsets[-1] - len(stack.areas), replace(stack, labels=no_labels)))
        cores.append(new_cores)
        is_last = tree.layers == len(SIGMAS)
        if is_last or sum(len(old.runs) for _, old in held) > backend.device.runs_to_hold():
            windows.append(_windows(tree, xp.concatenate(cores), limits.stability))
            large = _passing(windows[-1], windows[-1][2] >= limits.area, limits.stability)
            tracks, cores = _merged(np.concatenate([tracks, large])), []
            if not is_last:  # keep the best regions so far, and let their layers go
                saved += _runs_of(tracks["middle"][tracks["middle"] >= judged], held)
                judged = tree.first_of(max(tree.layers - _HALF, 0))
                held = [(first, old) for first, old in held if first + len(old.areas) > judged]

    # Most windows are too small, and matter only in a track that also has a large one.
    every = xp.concatenate(windows, axis=1)
    matters = (every[2] < limits.area) & (_rows_of(every[0], tracks["start"]) >= 0)
    small = _passing(every, matters, limits.stability)
    tracks = _merged(np.concatenate([tracks, small]))
    tracks = tracks[tracks["area"] >= limits.area]
    tracks = tracks[np.lexsort((tracks["middle"], tree.place(tracks["middle"])[1]))]
    layer, photo = tree.place(tracks["middle"])
    if on_layers is not None:
        on_layers.see_stable_layers(_stable_layers(tree, every, tracks["start"], limits.stability))
    found = [(xp.empty(0, np.int32), xp.empty((0, 3), np.int32))]
    if saved:
        numbers, runs = map(xp.concatenate, zip(*saved, strict=True))
        # A later window may have beaten a saved region. Waits for the device.
        kept = xp.flatnonzero(_rows_of(numbers, tracks["middle"]) >= 0)
        found.append((numbers[kept], runs[kept]))
    found += _runs_of(tracks["middle"][tracks["middle"] >= judged], held)
    numbers, runs = map(xp.concatenate, zip(*found, strict=True))
    rows = _rows_of(numbers, tracks["middle"])
    chosen = backend.device.upload(tracks["middle"])
    parents = tree.parents[chosen]
    tree.parents[chosen] = chosen  # so that climbing stops at a stable region
    return Stable(
        backend.runs.group(rows, runs, len(tracks), images.frames.tall_shape),
        photo,
        layer,
        tree.place(tracks["lowest"])[0] - _HALF,
        tree.place(tracks["highest"])[0] + _HALF,
        tracks["stability"].astype(np.float32),
        _rows_of(backend.hierarchy.follow(tree.parents, parents), tracks["middle"]),
        stack.layers(len(stack.labels) - 1, len(stack.labels)),
    )
