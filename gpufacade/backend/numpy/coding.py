"""Turn a table of floats into small integer codes."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.numpy._jit import jit

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_AT_ONCE = 256
_COARSE_EDGES = 32


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work(item)` for independent fits or columns: a thread each here, in turn on a GPU."""
    return threads.each(work, items)


def sort_keys(table: Array, first: int, stop: int) -> Array:
    """Columns `first:stop` of an (n, F) float32 table as (stop - first, n) int32 of the same order.

    A key is the float's bits without the sign, negated for a negative float. Keys keep denormals
    apart, which a GPU's comparisons do not, and make the two zeros equal.
    """
    keys = np.empty((stop - first, len(table)), np.int32)
    _sort_keys(table.view(np.int32), first, keys)
    return keys


@jit
def _key(bits: int) -> int:
    return bits if bits >= 0 else -(bits & 0x7FFFFFFF)


@jit
def _sort_keys(bits: Array, first: int, keys: Array) -> None:
    for start in range(0, len(bits), _ROWS_AT_ONCE):
        block = bits[start : start + _ROWS_AT_ONCE]
        for column in range(len(keys)):
            out = keys[column, start:]
            for row in range(len(block)):
                out[row] = _key(block[row, first + column])


def encode(table: Array, edges: Array, tiles: Array) -> None:
    """Fill `Codes.tiles` with the number of its feature's edges that lie below each value's key.

    `edges` is (F, 2**k - 1) int32: ascending keys, padded with that of the largest float.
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
            # Comparing with every coarse edge vectorises, and beats the first steps of a search.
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
