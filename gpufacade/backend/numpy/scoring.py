"""Send rows through an ensemble of complete binary trees. A stump is a tree of depth one."""

from functools import partial

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.numpy._jit import jit

_ROWS_AT_ONCE = 64


def sum_leaves(table: Array, features: Array, thresholds: Array, leaves: Array) -> Array:
    """The (n, K) int64 sums of the leaves that the rows of an (n, F) float32 table reach.

    `features` (int32) and `thresholds` (float32) are (trees, 2**depth - 1), in the order of
    `splits.grow_tree`; `leaves` is (trees, 2**depth, K) int32. A value above the threshold goes
    right. No value may be NaN.
    """
    sums = np.zeros((len(table), leaves.shape[2]), np.int64)
    work = partial(_sum_leaves, table, features, thresholds, leaves, sums)
    threads.split(work, len(table), 1 + (1 << 16) // (len(features) + 1))
    return sums


@jit
def _sum_leaves(
    table: Array,
    features: Array,
    thresholds: Array,
    leaves: Array,
    sums: Array,
    start: int,
    stop: int,
) -> None:
    reached = np.empty(_ROWS_AT_ONCE, np.uint32)
    for first in range(start, stop, _ROWS_AT_ONCE):
        block, out = table[first : min(first + _ROWS_AT_ONCE, stop)], sums[first:]
        for tree in range(len(features)):
            reached.fill(0)
            nodes = 1
            while nodes <= features.shape[1]:  # level by level, so that the rows' loads overlap
                for row in range(len(block)):
                    node = np.uint32(nodes - 1 + reached[row])
                    value = block[row, np.uint32(features[tree, node])]
                    reached[row] += nodes * (value > thresholds[tree, node])
                nodes *= 2
            for row in range(len(block)):
                leaf = reached[row]
                for k in range(leaves.shape[2]):
                    out[row, k] += leaves[tree, leaf, k]
