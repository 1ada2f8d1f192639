"""Turn a table of floats into small integer codes."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.jit import jit
from gpufacade.backend.tables import ColumnSummary

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_AT_ONCE = 256
_COARSE_EDGES = 32


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work(item)` for each of independent items: on the thread pool here, in turn on a GPU."""
    return threads.each(work, items)


def narrowed(values: Array) -> Array:
    """Round float64 to float32. A primitive, since CuPy's own cast gives 0 below 1.2e-38."""
    return values.astype(np.float32)


def columns_at_once(n_rows: int) -> int:
    """How many columns of a table to `summarise` in one call."""
    return 16  # 16 float32 of a row fill one cache line


def summarise(
    table: Array, first: int, stop: int, most: int, weights: Array | None, reached: Array
) -> ColumnSummary:
    """Sort columns `first:stop` of a table, and describe each.

    table    IN  (n, F) float32
    most     IN  how many of a column's distinct values to list, at most
    weights  IN  (n,) int64, none negative; None if each row weighs 1
    reached  IN  (Q,) int64, ascending, from 1 to the sum of the weights. Quantile q is the first
                 value, from the lowest up, at which the running weight gets to `reached[q]`.
    """
    keys = np.empty((stop - first, len(table)), np.int32)
    _sort_keys(table.view(np.int32), first, keys)
    summary = ColumnSummary.empty(np, len(keys), most, len(reached))
    for column, own in enumerate(keys):
        if weights is None:
            own.sort()
            places = reached - 1
        else:
            order = own.argsort()
            own[:], places = own[order], weights[order].cumsum().searchsorted(reached)
        summary.counts[column] = _list_distinct(own, summary.distinct[column])
        summary.quantiles[column] = own[places]
        summary.top[column] = own[max(own.searchsorted(own[-1]) - 1, 0)], own[-1]
    return summary


@jit
def _list_distinct(ascending: Array, distinct: Array) -> int:
    distinct[0], count = ascending[0], 1
    for row in range(1, len(ascending)):
        if ascending[row] != ascending[row - 1]:
            if count == len(distinct):
                break
            distinct[count] = ascending[row]
            count += 1
    return count


@jit
def _key(bits: int) -> int:
    """A float32's bits as an integer that sorts as the float does; see `ColumnSummary`."""
    return bits if bits >= 0 else -(bits & 0x7FFFFFFF)


@jit
def _sort_keys(bits: Array, first: int, keys: Array) -> None:
    """Fill `keys`, (columns, n), with the still unsorted keys of the columns from `first` on."""
    for start in range(0, len(bits), _ROWS_AT_ONCE):
        block = bits[start : start + _ROWS_AT_ONCE]
        for column in range(len(keys)):
            out = keys[column, start:]
            for row in range(len(block)):
                out[row] = _key(block[row, first + column])


def encode(table: Array, edges: Array, tiles: Array) -> None:
    """Code a table: a value's code is the number of its feature's edges that lie below its key.

    table  IN   (n, F) float32
    edges  IN   (F, 2**k - 1) int32: the thresholds' keys, ascending, padded with the largest
                float's
    tiles  OUT  the codes, laid out as `Codes.tiles`
    """
    bits = table.view(np.int32)
    threads.split(lambda *span: _encode(bits, edges, tiles, *span), len(table), 4096)


@jit
def _encode(bits: Array, edges: Array, tiles: Array, start: int, stop: int) -> None:
    keys = np.empty(_ROWS_AT_ONCE, np.int32)
    below = np.empty(_ROWS_AT_ONCE, np.uint32)
    for first in range(start, stop, _ROWS_AT_ONCE):
        block = bits[first : min(first + _ROWS_AT_ONCE, stop)]
        for feature in range(len(edges)):
            for row in range(len(block)):
                keys[row] = _key(block[row, feature])
                below[row] = 0
            # First compare with every `step`-th edge. That vectorises, so it is faster than the
            # first steps of a binary search.
            step = max((edges.shape[1] + 1) // _COARSE_EDGES, 1)
            for edge in edges[feature, step - 1 :: step]:
                for row in range(len(block)):
                    below[row] += np.uint32(edge < keys[row])
            for row in range(len(block)):
                below[row] *= step
            # The rows take each further step of their binary searches together, without a branch.
            step //= 2
            while step:
                probes = edges[feature, step - 1 :]
                for row in range(len(block)):
                    below[row] += np.uint32(step) * np.uint32(probes[below[row]] < keys[row])
                step //= 2
            out = tiles[feature % len(tiles), first:, feature // len(tiles)]
            for row in range(len(block)):
                out[row] = below[row]
