"""Turn a table of floats into small integer codes. Nothing here waits for the device."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._launch import THREADS, WARP, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.tables import ColumnSummary

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATCH_ROWS, _PATCH_COLUMNS = 64, 16
_VALUES_AT_ONCE = 1 << 25  # 512 MB, as 64-bit entries and the sort's copy of them
_MOST_COLUMNS = 4096  # bounds the summaries of a table with few rows
_MOST_WARPS, _ROWS_FOR_A_WARP = 32, 1024


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    return [work(item) for item in items]  # other threads would leave the caller's stream


def narrowed(values: Array) -> Array:
    result = cp.empty(values.shape, np.float32)
    bits = result.view(np.int32)
    launch("coding.narrow", blocks(values.size), THREADS, values, values.size, bits)
    return result


def columns_at_once(n_rows: int) -> int:
    return min(max(_VALUES_AT_ONCE // n_rows, 1), _MOST_COLUMNS)


def summarise(
    table: Array, first: int, stop: int, most: int, weights: Array | None, reached: Array
) -> ColumnSummary:
    n_rows, n_columns = len(table), stop - first
    row_bits = (n_rows - 1).bit_length()
    # One flat array, since CuPy has a radix sort only for that.
    entries = cp.empty(n_columns * n_rows, np.uint64)
    grid = blocks(n_rows, _PATCH_ROWS), blocks(n_columns, _PATCH_COLUMNS)
    columns = table.view(np.int32), *table.shape, first, n_columns
    launch("coding.list_entries", grid, THREADS, *columns, row_bits, entries)
    entries.sort()

    summary = ColumnSummary.empty(cp, n_columns, most, len(reached))
    threads = WARP * min(blocks(n_rows, _ROWS_FOR_A_WARP), _MOST_WARPS)
    wanted = most, weights, reached, len(reached)
    launch("coding.summarise", n_columns, threads, entries, n_rows, row_bits, *wanted, *summary)
    return summary


def encode(table: Array, edges: Array, tiles: Array) -> None:
    arguments = table.view(np.int32), *table.shape, edges, edges.shape[1], len(tiles), tiles
    launch(f"coding.encode_{tiles.dtype}", blocks(len(table) * len(tiles)), THREADS, *arguments)
