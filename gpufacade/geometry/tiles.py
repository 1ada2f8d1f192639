"""Cut a wide or tall photo into overlapping tiles, and merge what is found in them."""

from collections.abc import Iterable, Iterator

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Shape
from gpufacade.geometry.resizing import resized_picture, shape_with

MAX_TILES = 96  # a photo that needs more gets longer ones

_PIXELS_FOR_A_CELL = 4  # of a tile at the model's scale, for each cell of the merged map


class Tiles:
    """Each spans the photo's short side, and shares at least a third of itself with the next."""

    def __init__(self, shape: Shape, elongation: float, working_pixels: int) -> None:
        """`elongation` is a tile's length along the photo, over the photo's short side."""
        self._is_tall = shape[0] > shape[1]
        short, long = sorted(shape)
        length = min(max(round(short * elongation), 3 * long // (2 * MAX_TILES) + 1), long)
        self.view_area = short * length
        # From here on, lengths are in cells of the merged map.
        cells = max(working_pixels // _PIXELS_FOR_A_CELL, 1)
        self._breadth, self._length = shape_with(cells, (short, length))
        self._total = round(long * self._length / length)
        room = self._total - self._length
        steps = min(-(-3 * room // (2 * self._length)), MAX_TILES - 1)
        self._starts = [room * step // max(steps, 1) for step in range(steps + 1)]

    def __len__(self) -> int:
        return len(self._starts)

    def cut(self, image: Array) -> Iterator[Array]:
        """A view of the image for each tile."""
        wide = self._turned(image)
        for start in self._starts:
            first, stop = (
                at * wide.shape[1] // self._total for at in (start, start + self._length)
            )
            yield self._turned(wide[:, first : max(stop, first + 1)])

    def merged(self, maps: Iterable[Array], depth: int) -> Array:
        """One map from each tile's (h, w, depth) uint8 map. Each counts most in its middle."""
        xp, along = backend.xp, np.arange(self._length, dtype=np.int32)[:, None]
        tent = backend.device.upload(np.minimum(along, along[::-1]) + 1)
        sums = xp.zeros((self._breadth, self._total, depth), np.int32)
        weights = xp.zeros((self._total, 1), np.int32)
        shape = (self._length, self._breadth) if self._is_tall else (self._breadth, self._length)
        for start, own in zip(self._starts, maps, strict=True):
            values = self._turned(resized_picture(own, shape, cubic=False))
            sums[:, start : start + self._length] += values * tent
            weights[start : start + self._length] += tent
        return self._turned((sums + weights // 2) // weights).astype(np.uint8, order="C")

    def _turned(self, picture: Array) -> Array:
        """So that the long side runs along the rows, or back again."""
        return picture.swapaxes(0, 1) if self._is_tall else picture
