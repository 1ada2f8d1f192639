"""A batch of pictures of any sizes, as one array. One launch then serves them all."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend

Shape: TypeAlias = tuple[int, int]
Made = TypeVar("Made")


def nearest(source: int, target: int) -> NDArray[np.int64]:
    """The source index under the centre of each target index."""
    return (2 * np.arange(target, dtype=np.int64) + 1) * source // (2 * target)


class Frames:
    """Where pictures lie that follow one another in a flat array, each in raster order.

    Their regions, which are stored as rows and columns, lie in the pictures stacked top to bottom.

    >>> frames = Frames([(2, 3), (4, 1)])
    >>> frames.starts, frames.tops, frames.tall_shape
    ([0, 6, 10], [0, 2, 6], (6, 3))
    """

    def __init__(self, shapes: Iterable[Sequence[int]]) -> None:
        self.shapes: list[Shape] = [(int(shape[0]), int(shape[1])) for shape in shapes]
        # Each picture's first pixel and first row, and then the totals.
        self.starts = [0, *accumulate(height * width for height, width in self.shapes)]
        self.tops = [0, *accumulate(height for height, _ in self.shapes)]
        self.uploaded: dict[object, Any] = {}  # what a back end has made for these, to reuse

    def __len__(self) -> int:
        return len(self.shapes)

    @property
    def pixels(self) -> int:
        return self.starts[-1]

    @property
    def tall_shape(self) -> Shape:
        return self.tops[-1], max(width for _, width in self.shapes)

    def row_starts(self) -> NDArray[np.int64]:
        """The first pixel of each row of the stacked pictures, and then the number of pixels."""
        heights, widths = zip(*self.shapes, strict=True)
        return np.append(0, np.repeat(widths, heights).cumsum())

    def locate(self, pixels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """For host pixels of the flat array: the picture of each, and its row and column there."""
        pictures = np.searchsorted(self.starts, pixels, side="right") - 1
        starts, widths = np.array(self.starts)[pictures], np.array(self.shapes)[pictures, 1]
        rows, columns = np.divmod(pixels - starts, widths)
        return pictures, rows, columns

    def in_cells(self, side: int) -> "Frames":
        """With a pixel for each square of that side, and for each part of one at the borders."""
        return Frames((-(-height // side), -(-width // side)) for height, width in self.shapes)

    def cell_corners(self, side: int) -> "Frames":
        """With a pixel for each corner of those squares."""
        return Frames((rows + 1, columns + 1) for rows, columns in self.in_cells(side).shapes)

    def split(self, values: Any) -> list[Any]:
        """(pixels, ...) values as an (H, W, ...) view for each picture."""
        return [
            values[start:stop].reshape(*shape, *values.shape[1:])
            for shape, (start, stop) in zip(self.shapes, pairwise(self.starts), strict=True)
        ]


class Stack(NamedTuple):
    """Pictures on the back end."""

    frames: Frames
    values: Any  # C-contiguous: (pixels,) or (pixels, channels)

    @classmethod
    def of(cls, pictures: Sequence[Any]) -> "Stack":
        """Upload and join (H, W) or (H, W, channels) arrays of one dtype, wherever they are."""
        frames, first = Frames(picture.shape for picture in pictures), pictures[0]
        shape, device = (frames.pixels, *first.shape[2:]), backend.device
        if len(pictures) == 1:
            return cls(frames, device.upload(first).reshape(shape))
        # Pictures on the host are joined there, and then take one upload.
        on_host = all(isinstance(picture, np.ndarray) for picture in pictures)
        values = (device.staging if on_host else backend.xp.empty)(shape, first.dtype)
        for place, picture in zip(frames.split(values), pictures, strict=True):
            place[...] = picture if on_host else device.upload(picture)
        return cls(frames, device.upload(values))

    def once(self, key: object, make: Callable[[], Made]) -> Made:
        """What `make` gave when first asked for these values, which must not have changed."""
        if self.frames.uploaded.get(key, (None,))[0] is not self.values:
            self.frames.uploaded[key] = self.values, make()
        made: Made = self.frames.uploaded[key][1]
        return made

    def pictures(self) -> list[Any]:
        """An (H, W) or (H, W, channels) view of each."""
        return self.frames.split(self.values)
