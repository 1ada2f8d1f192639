"""Launches of kernels/scoring.cu."""

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._launch import THREADS, WARP, blocks, launch, warp_blocks
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import resident
from gpufacade.backend.steps import Forest

_CLASSES_AT_ONCE = 16  # as in the kernels
_MOST_STAGED_BYTES = 48 * 1024


def sum_leaves(columns: Array, forest: Forest) -> Array:
    n_features, n_rows = columns.shape
    groups, words = blocks(n_rows, WARP), blocks(n_features, 4)
    codes = cp.empty((groups, words, WARP), np.uint32)
    edges = resident(forest.edges).view(np.int32)
    source = columns.view(np.int32), n_features, n_rows, edges, edges.shape[1]
    launch("scoring.encode_columns", (groups, warp_blocks(words)), THREADS, *source, codes)

    group_bytes = words * WARP * codes.itemsize
    staged = group_bytes <= _MOST_STAGED_BYTES
    sums = cp.zeros((n_rows, forest.classes), np.int32)
    launch(
        "scoring.sum_leaves",
        (groups, blocks(forest.classes, _CLASSES_AT_ONCE)),
        THREADS,
        *(codes, words, staged, n_rows, resident(forest.nodes), *forest.nodes.shape),
        *(resident(forest.leaves), forest.classes, sums),
        shared=group_bytes if staged else 0,
    )
    return sums


def sum_votes(table: Array, features: Array, thresholds: Array, votes: Array) -> Array:
    sums = cp.empty((len(table), votes.shape[1]), np.int64)
    stumps = features, thresholds.view(np.int32), votes, *votes.shape
    source = table.view(np.int32), *table.shape
    launch("scoring.sum_votes", blocks(sums.size), THREADS, *source, *stumps, sums)
    return sums
