"""From photos to their stable regions and features."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from gpufacade import backend
from gpufacade.backend import arrays
from gpufacade.backend.contract import MAX_PIXELS, Array, Polygons, RegionSet
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.errors import InputError
from gpufacade.features.paper.names import FEATURE_NAMES
from gpufacade.features.paper.table import (
    MERGE_TOLERANCE,
    POLYGON_TOLERANCE,
    describe_pixels,
    measure,
)
from gpufacade.io.photos import as_image, read_ahead
from gpufacade.regions import sets
from gpufacade.regions.hierarchy import STABILITY_LAYERS
from gpufacade.regions.layers import SIGMAS
from gpufacade.regions.stability import (
    LEAST_AREA,
    LEAST_STABILITY,
    USUAL_LIMITS,
    LayerWatcher,
    Limits,
    find_stable,
)

if TYPE_CHECKING:
    import pyarrow as pa

SETTINGS = {
    "sigmas": list(SIGMAS),
    "stability_layers": STABILITY_LAYERS,
    "least_stability": LEAST_STABILITY,
    "least_area": LEAST_AREA,
    "polygon_tolerances": [POLYGON_TOLERANCE, MERGE_TOLERANCE],
}
"""What stable regions and their features depend on. Models and feature stores record it."""


@dataclass(frozen=True, eq=False, repr=False)
class StableRegions:
    """A photo's stable regions, as columns with a row for each, from fine to coarse.

    The arrays are CuPy's if the photo was on a GPU, else NumPy's.

    >>> import numpy as np, gpufacade as gf
    >>> image = np.zeros((90, 120, 3), np.uint8)
    >>> image[20:70, 30:90] = 200
    >>> regions = gf.extract(image)
    >>> regions.box[1].tolist(), regions.polygon(1).shape
    ([20, 30, 70, 90], (4, 2))
    >>> regions.mask(1).shape, regions.to_arrow().num_rows
    ((90, 120), 2)
    """

    features: Array  # (n, 164) float32
    sigma: Array  # float32: the layer that represents the region
    sigma_min: Array  # with sigma_max, the span over which it is stable
    sigma_max: Array
    stability: Array  # float32, from `min_stability` to 1
    parent: Array  # int32 row of the nearest stable ancestor, or -1
    layer: Array  # int32 index of `sigma` in SIGMAS
    box: Array  # (n, 4) int32: top, left, row after the last, column after the last
    regions: RegionSet
    polygons: Polygons

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        height, width = self.regions.shape
        return f"<{len(self)} stable regions of a {width}×{height} photo>"

    def _span(self, offsets: Array, index: int) -> slice:
        if not -len(self) <= operator.index(index) < len(self):
            raise InputError(f"there is no region {index}: the photo has {len(self)}")
        return slice(int(offsets[index % len(self)]), int(offsets[index % len(self) + 1]))

    def mask(self, index: int) -> Array:
        """A region's pixels, as an (H, W) boolean image."""
        runs = self.regions.runs[self._span(self.regions.offsets, index)]
        region = RegionSet(self.regions.shape, np.array([0, len(runs)], np.int32), runs)
        if not arrays.on_device(runs):
            return sets.mask(region, 0)
        with backend.device.holding(runs):
            rank = backend.xp.zeros(1, np.int32)
            ranks = backend.runs.lowest_ranks(sets.to_backend(region), rank, Frames([region.shape]))
            return (ranks == 0).reshape(region.shape)

    def labels(self) -> Array:
        """An (H, W) int32 image of the smallest region at each pixel, or -1.

        Its values are rows of the columns. Of equal areas the first wins. A region that smaller
        ones cover does not show. scikit-image and cuCIM want 0 for no region: add 1 for them.
        """
        with backend.device.holding(self.regions.runs):
            xp, frames = backend.xp, Frames([self.regions.shape])
            canvas = Stack(frames, xp.full(frames.pixels, -1, np.int32))
            rows = xp.arange(len(self), dtype=np.int32)
            (painted,) = sets.paint(sets.to_backend(self.regions), rows, canvas).pictures()
            return arrays.in_kind(painted, self.regions.runs)

    def polygon(self, index: int) -> Array:
        """A region's simplified outline: (v, 2) int32 pixel corners as (row, column), clockwise."""
        return self.polygons.vertices[self._span(self.polygons.offsets, index)].copy()

    def to_arrow(self) -> "pa.Table":
        """A table with a row for each region: its id, its columns, then the features by name."""
        import pyarrow as pa

        names = ("parent", "sigma", "sigma_min", "sigma_max", "stability")
        parent, *scales, box, features, offsets, vertices = backend.device.download(
            *(getattr(self, name) for name in names), self.box, self.features, *self.polygons
        )
        columns = {
            "id": np.arange(len(self), dtype=np.int32),
            "parent": pa.array(parent, mask=parent < 0),
            **dict(zip(names[1:], scales, strict=True)),
            **dict(zip(("top", "left", "bottom", "right"), box.T.copy(), strict=True)),
            "polygon_rows": pa.ListArray.from_arrays(offsets, vertices[:, 0].copy()),
            "polygon_columns": pa.ListArray.from_arrays(offsets, vertices[:, 1].copy()),
            **dict(zip(FEATURE_NAMES, features.T.copy(), strict=True)),
        }
        return pa.table(columns)


def _rows_from(top: int, table: Array, *columns: int) -> Array:
    """A copy of part of a batch's table, in the rows of the photo that starts at `top`."""
    table = table.copy()
    for column in columns:
        table[:, column] -= top
    return table


def extract_batch(
    images: Sequence[Array],
    on_layers: LayerWatcher | None = None,
    limits: Limits = USUAL_LIMITS,
    with_runs: bool = True,
) -> list[StableRegions]:
    """`extract` for checked images of any sizes, in one pass through the kernels.

    Without the runs, which are most of the bytes, a result's `regions` must not be used.
    """
    stack = Stack.of(images)
    stable = find_stable(stack, on_layers, limits)
    features, boxes, polygons = measure(describe_pixels(stack), stable.regions)
    layers = np.stack([stable.layer, stable.first_layer, stable.last_layer])
    scales = np.vstack([np.array(SIGMAS, np.float32)[layers], stable.stability])
    runs = stable.regions.runs if with_runs else stable.regions.runs[:0]
    tables = [features, boxes, stable.parent, runs, polygons.vertices]
    tables += [stable.regions.offsets, polygons.offsets]
    small = [scales, stable.layer.astype(np.int32)]
    sides = list(map(arrays.on_device, images))
    # Borrowed, since each photo gets a copy of its part.
    on_host = backend.device.download(*(tables[-2:] if all(sides) else tables), borrowed=True)
    homes = {False: on_host + small}
    if any(sides):
        homes[True] = tables + [backend.device.upload(column) for column in small]

    bounds = np.searchsorted(stable.photo, np.arange(len(images) + 1))
    run_bounds, vertex_bounds = (offsets[bounds].tolist() for offsets in on_host[-2:])
    results = []
    for photo, side in enumerate(sides):
        features, boxes, parents, runs, vertices, run_ends, vertex_ends, scales, layer = homes[side]
        first, stop = bounds[photo : photo + 2].tolist()
        shape, top = stack.frames.shapes[photo], stack.frames.tops[photo]
        own, ends = slice(first, stop), slice(first, stop + 1)
        own_runs, own_vertices = (
            slice(*at[photo : photo + 2]) for at in (run_bounds, vertex_bounds)
        )
        sigma, sigma_min, sigma_max, stability = scales[:, own].copy()
        results.append(
            StableRegions(
                features[own].copy(),
                sigma,
                sigma_min,
                sigma_max,
                stability,
                (parents[own] - first).clip(-1, None),
                layer[own].copy(),
                _rows_from(top, boxes[own], 0, 2),
                RegionSet(
                    shape, run_ends[ends] - own_runs.start, _rows_from(top, runs[own_runs], 0)
                ),
                Polygons(
                    vertex_ends[ends] - own_vertices.start,
                    _rows_from(top, vertices[own_vertices], 0),
                ),
            )
        )
    return results


def _checked_limits(min_area: Any, min_stability: Any) -> Limits:
    def is_number(value: Any) -> bool:
        return isinstance(value, Real) and not isinstance(value, bool)

    if not (is_number(min_area) and 0 <= min_area < math.inf):
        raise InputError(f"min_area must be a number of pixels from 0, not {min_area!r}")
    if not (is_number(min_stability) and 0 < min_stability <= 1):
        raise InputError(f"min_stability must be above 0 and at most 1, not {min_stability!r}")
    return Limits(min(math.ceil(min_area), MAX_PIXELS + 1), float(min_stability))


@arrays.on_callers_device
def extract(
    image: Any, min_area: float = LEAST_AREA, min_stability: float = LEAST_STABILITY
) -> StableRegions:
    """Find the stable regions of a photo, and measure the paper's 164 features on each.

    Parameters
    ----------
    image : photo
        An (H, W, 3) array, a path, bytes, a file object or a PIL image.
    min_area : number
        Regions with fewer pixels are left out.
    min_stability : float
        Above 0 and at most 1: the share of a region that must stay in it while the blur doubles.
        A lower one gives more regions, and wider spans of σ.

    Returns
    -------
    StableRegions

    Examples
    --------
    >>> import numpy as np, gpufacade as gf
    >>> regions = gf.extract(np.zeros((40, 60, 3), np.uint8))
    >>> regions.features.shape, regions.stability.tolist()
    ((1, 164), [1.0])
    >>> len(gf.extract(np.zeros((40, 60, 3), np.uint8), min_area=2500))
    0
    """
    limits = _checked_limits(min_area, min_stability)
    return extract_batch([as_image(image)], limits=limits)[0]


def extract_many(
    photos: Iterable[Any], min_area: float = LEAST_AREA, min_stability: float = LEAST_STABILITY
) -> Iterator[StableRegions]:
    """`extract` for many photos: lazily, in order, in batches and on all cores.

    Parameters
    ----------
    photos : iterable of photos
        Of any sizes, each in any form that `extract` takes.
    min_area, min_stability : number
        As for `extract`.

    Yields
    ------
    StableRegions

    Examples
    --------
    >>> import numpy as np, gpufacade as gf
    >>> [len(regions) for regions in gf.extract_many(np.zeros((2, 40, 60, 3), np.uint8))]
    [1, 1]
    """
    work = partial(extract_batch, limits=_checked_limits(min_area, min_stability))
    images = (photo.image for photo in read_ahead(photos))
    return backend.device.map_batches(work, images, lambda image: image.shape)
