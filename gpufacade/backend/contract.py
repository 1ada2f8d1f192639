"""The types and limits that the primitives of both back ends share."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.stacks import Frames

Array: TypeAlias = Any
"""A C-contiguous array of the back end in use: NumPy's or CuPy's."""

# Within these, pixel indices fit int32 and second moments fit int64.
MAX_PIXELS = 1 << 28
MAX_SIDE = 1 << 16
MAX_SIGMA = 64
UNPAINTED = (1 << 31) - 1


@dataclass(frozen=True)
class RegionSet:
    """Regions that may overlap, as row runs.

    Region i is `runs[offsets[i]:offsets[i + 1]]`: at least one run, in raster order, no two of
    which touch in a row. The regions of a batch of photos lie in the photos stacked top to bottom.
    """

    shape: tuple[int, int]
    offsets: Array  # (n + 1,) int32
    runs: Array  # (m, 3) int32: row, first column, column after the last

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True)
class Partitions:
    """Layers of labels over a batch of photos, and the same as runs that tile each layer.

    Labels count from 1 through a whole layer, in the order of the regions' first pixels; 0 is no
    region. Tables of regions list layer after layer: label k of layer l is region
    `region_offsets[l] + k - 1`. The offsets are on the host.
    """

    frames: Frames
    labels: Array  # (layers, pixels) int32
    photo_offsets: NDArray[np.int64]  # (layers * photos + 1,): each photo's first region, by layer
    areas: Array  # (regions,) int32
    run_offsets: NDArray[np.int64]  # (layers + 1,)
    runs: Array  # (runs, 2) int32: first pixel, label; ascending, and none spans two rows

    @property
    def region_offsets(self) -> NDArray[np.int64]:
        return self.photo_offsets[:: len(self.frames)]

    def layers(self, start: int, stop: int) -> "Partitions":
        """A view of some of the layers."""
        photos = len(self.frames)
        regions = self.photo_offsets[start * photos : stop * photos + 1]
        runs = self.run_offsets[start : stop + 1]
        return Partitions(
            self.frames,
            self.labels[start:stop],
            regions - regions[0],
            self.areas[int(regions[0]) : int(regions[-1])],
            runs - runs[0],
            self.runs[int(runs[0]) : int(runs[-1])],
        )


class RegionSums(NamedTuple):
    """Sums over each region's pixels. y counts from the region's top row, x from column 0."""

    boxes: Array  # (n, 4) int32: top, left, row after the last, column after the last
    shape: Array  # (n, 7) int64: area, boundary edges, and the sums of y, x, y², x² and xy
    colour: Array  # (n, 6, 2) int64: sums of values and of squares; for hue, of cosines and sines
    magnitudes: Array  # (n, 6, 15) int32
    orientations: Array  # (n, 6, 8) int32

    @classmethod
    def zeros(cls, xp: Any, count: int) -> "RegionSums":
        return cls(
            xp.zeros((count, 4), np.int32),
            xp.zeros((count, 7), np.int64),
            xp.zeros((count, 6, 2), np.int64),
            xp.zeros((count, 6, 15), np.int32),
            xp.zeros((count, 6, 8), np.int32),
        )


class Polygons(NamedTuple):
    """Polygon i is `vertices[offsets[i]:offsets[i + 1]]`. Pixel (r, c) spans r..r+1 and c..c+1."""

    offsets: Array  # (n + 1,) int32
    vertices: Array  # (v, 2) int32: row, column


class BatchSize(NamedTuple):
    """The most that a GPU takes at once, unless one picture has more pixels."""

    pixels: int
    pictures: int  # a model takes about 35 MB for each, however small it is


WHOLE_PHOTOS = BatchSize((1 << 25) // 3, 32)
SHRUNK_PHOTOS = BatchSize(1 << 25, 32)  # for a model, which resizes them before any other work
VIEWS = BatchSize(1 << 25, 64)  # of a batch of those, of which some have several
