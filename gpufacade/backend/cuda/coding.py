"""Turn a table of floats into small integer codes."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATCH_ROWS, _PATCH_COLUMNS = 64, 16


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    return [work(item) for item in items]  # other threads would leave the caller's stream


def sort_keys(table: Array, first: int, stop: int) -> Array:
    keys = cp.empty((stop - first, len(table)), np.int32)
    grid = blocks(len(table), _PATCH_ROWS), blocks(len(keys), _PATCH_COLUMNS)
    bits = table.view(np.int32)
    launch("coding.sort_keys", grid, THREADS, bits, *table.shape, first, len(keys), keys)
    return keys


def encode(table: Array, edges: Array, tiles: Array) -> None:
    arguments = table.view(np.int32), *table.shape, edges, edges.shape[1], len(tiles), tiles
    launch(f"coding.encode_{tiles.dtype}", blocks(len(table) * len(tiles)), THREADS, *arguments)
