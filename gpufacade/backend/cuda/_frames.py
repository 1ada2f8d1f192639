"""Frames as the kernels take them: see kernels/frames.cuh."""

from collections.abc import Callable, Iterable
from itertools import accumulate

import numpy as np

from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.cuda._launch import blocks
from gpufacade.backend.cuda.device import upload
from gpufacade.backend.stacks import Frames


def table_of(frames: Frames) -> Array:
    """A `Frame` for each picture, and one past the last. It is uploaded once."""
    if "table" not in frames.uploaded:
        rows = zip([*frames.shapes, (0, 0)], frames.starts, frames.tops, strict=True)
        table = np.array([(*shape, start, top) for shape, start, top in rows], np.int32)
        frames.uploaded["table"] = upload(table)
    return frames.uploaded["table"]


def numbers_for(frames: Frames, numbers: Iterable[int]) -> Array:
    """An int32 table that several launches for these frames read. It is uploaded once."""
    key = "numbers", *numbers
    if key not in frames.uploaded:
        frames.uploaded[key] = upload(np.array(key[1:], np.int32))
    return frames.uploaded[key]


def runs_of(partitions: Partitions) -> tuple[Array | int, ...]:
    """The arguments of `layer_run`, after the first."""
    offsets = np.array([partitions.run_offsets, partitions.region_offsets], np.int32)
    frames = partitions.frames
    return partitions.runs, upload(offsets), offsets.shape[1] - 1, table_of(frames), len(frames)


def shared_out(counts: Iterable[int]) -> tuple[int, Array]:
    """For pictures that need so many blocks each: the blocks in all, and each one's first."""
    firsts = [0, *accumulate(counts)]
    return firsts[-1], upload(np.array(firsts, np.int32))


def tiles_of(frames: Frames, rows: int, columns: int) -> tuple[int, Array]:
    """`shared_out`, with a block for each tile of that size."""
    return _once(frames, (rows, columns), lambda h, w: blocks(h, rows) * blocks(w, columns))


def pieces_of(frames: Frames, pixels: int) -> tuple[int, Array]:
    """`shared_out`, with a block for that many consecutive pixels."""
    return _once(frames, pixels, lambda height, width: blocks(height * width, pixels))


def _once(frames: Frames, key: object, count: Callable[[int, int], int]) -> tuple[int, Array]:
    if key not in frames.uploaded:
        frames.uploaded[key] = shared_out(count(*shape) for shape in frames.shapes)
    found: tuple[int, Array] = frames.uploaded[key]
    return found
