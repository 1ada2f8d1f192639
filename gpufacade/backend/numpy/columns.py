"""Fill the columns of a (slots, n) float32 table of features: see `steps`."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.jit import jit
from gpufacade.backend.numpy._vectors import (
    aligned,
    load,
    load_some,
    minimum,
    splat,
    square_root,
    store,
    store_some,
    where,
)
from gpufacade.backend.stacks import Frames
from gpufacade.backend.steps import (
    ABSOLUTE,
    ADD,
    CONSTANT,
    DIVIDE,
    LOOK_UP,
    MINIMUM,
    MOST_KEYS,
    MOST_VALUES,
    MULTIPLY,
    SQUARE_ROOT,
    SUBTRACT,
)

_LANES = 16
_ROWS_AT_ONCE = 1024  # so that a step finds its operands in the cache
_COMPARED = 64  # rows whose sums stay in registers
_OTHERS_AT_ONCE = 64  # whose weights stay in the first-level cache


def derive(table: Array, steps: Array, source: Array | None, rows: Array | None) -> None:
    """Follow a host table of `steps.Step`s, in order. No value may be NaN or denormal.

    For row i, LOOK_UP reads row `rows[i]` of the table `source`, or row i if `rows` is None.
    """
    rows = np.arange(table.shape[1], dtype=np.int32) if rows is None else rows
    _derive(table, steps, steps.view(np.float32), table if source is None else source, rows)


@jit
def _derive(table: Array, steps: Array, constants: Array, source: Array, rows: Array) -> None:
    count = table.shape[1]
    for first in range(0, count, _ROWS_AT_ONCE):
        stop = min(first + _ROWS_AT_ONCE, count)
        for step in range(len(steps)):
            operation, slot = steps[step, 0], steps[step, 1]
            left_slot, right_slot = steps[step, 2], steps[step, 3]
            if operation == LOOK_UP:
                for row in range(first, stop):
                    value = source[np.uint64(left_slot), np.uint64(rows[np.uint64(row)])]
                    table[np.uint64(slot), np.uint64(row)] = value
                continue
            for row in range(first, stop, _LANES):
                left = right = splat(constants[step, 4], np.float32, _LANES)
                if left_slot != CONSTANT:
                    left = load_some(table, left_slot * count + row, _LANES, stop - row)
                if right_slot != CONSTANT:
                    right = load_some(table, right_slot * count + row, _LANES, stop - row)
                if operation == ADD:
                    left = left + right
                elif operation == SUBTRACT:
                    left = left - right
                elif operation == MULTIPLY:
                    left = left * right
                elif operation == DIVIDE:
                    left = left / right
                elif operation == MINIMUM:
                    left = minimum(left, right)
                elif operation == ABSOLUTE:
                    left = where(left > 0, left, 0 - left)
                elif operation == SQUARE_ROOT:
                    left = square_root(left)
                store_some(table, slot * count + row, left, stop - row)


def coordinates(frames: Frames, pixels: Array, out: Array) -> None:
    """For (n,) int32 pixels, fill (4, n) float32: row, column, the picture's height and width."""
    photos, rows, columns = frames.locate(pixels)
    heights, widths = np.array(frames.shapes)[photos].T
    out[:] = rows, columns, heights, widths


def first_largest(column: Array, offsets: Sequence[int]) -> Array:
    """For each row, as int32, the first of its photo's rows that has their largest float32 value.

    Photo k has the rows from `offsets[k]` to `offsets[k + 1]`: at least one. No value is negative.
    """
    found = [first + column[first:stop].argmax() for first, stop in pairwise(offsets)]
    return np.repeat(np.array(found, np.int32), np.diff(offsets))


def similar_sums(table: Array, own: Sequence[int], others: Sequence[int], queries: Array) -> None:
    """For each of a photo's own rows, sum values over its other rows, weighted by likeness.

    `own` and `others` are offsets, as in `first_largest`. `queries` is a host table of
    `steps.Likeness`. A weight is t^4, squared twice, with t = 1 / (1 + the squared distance between
    the keys). Every sum runs in index order, the distance's from that 1. Keep distances below
    10^4, so that nothing is denormal.
    """

    def add_up(first: int, other_rows: tuple[int, int], start: int, stop: int) -> None:
        heights = MOST_KEYS, _OTHERS_AT_ONCE, MOST_VALUES
        scratch = (aligned((height, _COMPARED), np.float32) for height in heights)
        _similar_sums(table, queries, first + start, first + stop, *other_rows, *scratch)

    for (first, stop), other_rows in zip(pairwise(own), pairwise(others), strict=True):
        threads.split(partial(add_up, first, other_rows), stop - first, 16 * _COMPARED)


@jit
def _similar_sums(
    table: Array,
    queries: Array,
    start: int,
    stop: int,
    first_other: int,
    stop_other: int,
    keys: Array,  # scratch, as are the next two
    weights: Array,
    sums: Array,
) -> None:
    count = table.shape[1]
    for query in range(len(queries)):
        first_key, n_keys = queries[query, 0], queries[query, 1]
        first_value, n_values, first_sum = queries[query, 2], queries[query, 3], queries[query, 4]
        for row in range(start, stop, _COMPARED):
            for key in range(n_keys):
                at = (first_key + key) * count + row
                store(keys, key * _COMPARED, load_some(table, at, _COMPARED, stop - row))
            for value in range(n_values):
                store(sums, value * _COMPARED, splat(0, np.float32, _COMPARED))
            for first in range(first_other, stop_other, _OTHERS_AT_ONCE):
                others = min(_OTHERS_AT_ONCE, stop_other - first)
                for other in range(others):
                    distance = splat(1, np.float32, _COMPARED)
                    for key in range(n_keys):
                        theirs = table[np.uint64(first_key + key), np.uint64(first + other)]
                        step = load(keys, key * _COMPARED, _COMPARED) - theirs
                        distance += step * step
                    near = 1 / distance
                    store(weights, other * _COMPARED, (near * near) * (near * near))
                for value in range(n_values):
                    total = load(sums, value * _COMPARED, _COMPARED)
                    for other in range(others):
                        theirs = table[np.uint64(first_value + value), np.uint64(first + other)]
                        total += load(weights, other * _COMPARED, _COMPARED) * theirs
                    store(sums, value * _COMPARED, total)
            for value in range(n_values):
                total = load(sums, value * _COMPARED, _COMPARED)
                store_some(table, (first_sum + value) * count + row, total, stop - row)
