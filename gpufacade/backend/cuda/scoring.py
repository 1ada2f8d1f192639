"""Send rows through an ensemble of complete binary trees."""

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp

_CLASSES_AT_ONCE = 16
_FULL_GRID = 512
_FEWEST_TREES = 32  # for a thread, so that its atomics stay a small part of its work


def sum_leaves(table: Array, features: Array, thresholds: Array, leaves: Array) -> Array:
    n_classes, row_blocks = leaves.shape[2], blocks(len(table))
    sums = cp.zeros((len(table), n_classes), np.int64)
    # A photo has too few rows to fill a GPU, so the trees are shared out as well.
    shares = min(blocks(len(features), _FEWEST_TREES), blocks(_FULL_GRID, max(row_blocks, 1)))
    launch(
        "scoring.sum_leaves",
        (row_blocks, shares, blocks(n_classes, _CLASSES_AT_ONCE)),
        THREADS,
        *(table.view(np.int32), *table.shape, features, thresholds.view(np.int32)),
        *(*features.shape, leaves, n_classes, sums),
    )
    return sums
