"""Launches of kernels/columns.cu."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._frames import shared_out, table_of
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import resident, upload
from gpufacade.backend.stacks import Frames

_TILE = 64  # as in the kernels


def derive(table: Array, steps: Array, source: Array | None, rows: Array | None) -> None:
    count, source_count = table.shape[1], 0 if source is None else source.shape[1]
    arguments = table, count, resident(steps), len(steps), source, source_count, rows
    launch("columns.derive", blocks(count, _TILE), _TILE, *arguments)


def coordinates(frames: Frames, pixels: Array, out: Array) -> None:
    arguments = table_of(frames), len(frames), pixels, len(pixels), out
    launch("columns.coordinates", blocks(len(pixels)), THREADS, *arguments)


def first_largest(column: Array, offsets: Sequence[int]) -> Array:
    rows, bounds = cp.empty(offsets[-1], np.int32), upload(np.array(offsets, np.int32))
    launch("columns.first_largest", len(offsets) - 1, THREADS, column, bounds, rows)
    return rows


def similar_sums(table: Array, own: Sequence[int], others: Sequence[int], queries: Array) -> None:
    tiles, first_tiles = shared_out(blocks(stop - first, _TILE) for first, stop in pairwise(own))
    offsets = upload(np.array([own, others], np.int32))
    arguments = table, table.shape[1], first_tiles, *offsets, len(own) - 1, resident(queries)
    launch("columns.similar_sums", (tiles, len(queries)), _TILE, *arguments)
