"""What a round of boosting does to each row. Nothing here waits for the device."""

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.tables import LANES, Codes, Gradients

_ROWS_FOR_A_BLOCK = 4 * THREADS  # where a block ends by merging its sums
_MOST_LOCAL_BYTES = 48 * 1024


def _table(codes: Codes) -> tuple[Array, ...]:
    return codes.tiles, *codes.tiles.shape[:2]


def reweight(codes: Codes, weights: Array, repeats: Array, records: Array) -> None:
    kernel, grid = f"losses.reweight_{codes.tiles.dtype}", blocks(len(weights), _ROWS_FOR_A_BLOCK)
    launch(kernel, grid, THREADS, *_table(codes), weights, repeats, records)


def softmax(scores: Array, exps: Array) -> Array:
    probabilities = cp.empty(scores.shape, np.uint16)
    arguments = scores, *scores.shape, exps, len(exps), probabilities
    launch("losses.softmax", blocks(len(scores)), THREADS, *arguments)
    return probabilities


def row_keys(codes: Codes) -> Array:
    keys = cp.empty(codes.tiles.shape[1], np.uint64)
    launch("losses.row_keys", blocks(len(keys)), THREADS, *_table(codes), keys)
    return keys


def draw_gradients(
    probabilities: Array,
    labels: Array,
    weights: Array,
    keys: Array,
    salt: int,
    wanted: int,
    sketch: Array,
) -> Gradients:
    n_rows = len(labels)
    needs, total = cp.empty(n_rows, np.int64), cp.zeros(1, np.int64)
    state = probabilities, *probabilities.shape, labels, weights, needs, total
    launch("losses.sum_needs", blocks(n_rows), THREADS, *state)
    rows, lanes = cp.empty(n_rows, np.int32), cp.empty((n_rows, LANES), np.int32)
    drawn = cp.zeros(1, np.int32), rows, lanes, cp.empty(1, np.float64)
    draw = keys, salt, wanted, sketch
    launch("losses.draw_gradients", blocks(n_rows), THREADS, *state, *draw, *drawn)
    return Gradients(*drawn)


def leaf_sums(
    codes: Codes, tree: Array, probabilities: Array, labels: Array, weights: Array
) -> tuple[Array, Array]:
    n_leaves, (n_rows, n_classes) = len(tree) + 1, probabilities.shape
    leaves, sums = cp.empty(n_rows, np.int32), cp.zeros((2, n_leaves, n_classes), np.int64)
    n_local = sums.size if sums.nbytes <= _MOST_LOCAL_BYTES else 0
    launch(
        "losses.leaf_sums",
        blocks(n_rows, _ROWS_FOR_A_BLOCK),
        THREADS,
        *(*_table(codes), tree, n_leaves, probabilities, n_classes, labels, weights),
        *(n_local, leaves, sums),
        shared=n_local * sums.itemsize,
    )
    return leaves, sums


def take_step(
    scores: Array, leaves: Array, steps: Array, exps: Array, probabilities: Array
) -> None:
    arguments = scores, *scores.shape, leaves, steps, exps, len(exps), probabilities
    launch("losses.take_step", blocks(len(scores)), THREADS, *arguments)
