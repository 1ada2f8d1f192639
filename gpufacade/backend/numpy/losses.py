"""What a round of boosting does to each row: AdaBoost's weights, and the softmax loss."""

from functools import partial

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.numpy._jit import jit
from gpufacade.backend.tables import Codes, Gradients

# As in backend.tables. Numba's cache would not notice a change made there.
_LANES = 8
_EXP_SHIFT = 4
_CERTAIN = 1 << 15

_ROWS_FOR_A_THREAD = 8192
_ROWS_AT_ONCE = 256


def reweight(codes: Codes, weights: Array, repeats: Array, records: Array) -> None:
    """Give half of 2**52 to the rows that a stump got wrong, and half to the others.

    `records` is (2, 4) int64. The first holds the stump's feature, cut and margin and the sum of
    the absolute weights; the new sum is added to the end of the second. A row stands for `repeats`
    (float64) equal ones, each of which is rounded and kept at 1 or more. Nothing happens after a
    stump that is perfect or no better than chance.
    """
    feature, cut, margin, total = records[0].tolist()
    error = (total - abs(margin)) // 2
    if margin and error > 0:
        column = codes.tiles[feature % len(codes.tiles), :, feature // len(codes.tiles)]
        factors = 2.0**51 / error, 2.0**51 / (total - error)
        records[1, 3] += _reweight(column, cut, margin > 0, *factors, weights, repeats)


@jit
def _reweight(
    column: Array,
    cut: int,
    rising: bool,
    wrong: float,
    right: float,
    weights: Array,
    repeats: Array,
) -> int:
    total = 0
    sizes = np.empty(_ROWS_AT_ONCE)
    factors = np.empty(_ROWS_AT_ONCE)
    choices = np.array([wrong, right] if rising else [right, wrong])
    for first in range(0, len(weights), _ROWS_AT_ONCE):
        own, codes, counts = weights[first : first + _ROWS_AT_ONCE], column[first:], repeats[first:]
        for at in range(len(own)):
            factors[at] = choices[np.uint8((codes[at] > cut) == (own[at] > 0))]
            sizes[at] = own[at]
        for at in range(len(own)):  # apart from the conversions, so that it vectorises
            each = np.rint(abs(sizes[at]) / counts[at] * factors[at])
            sizes[at] = np.copysign((each if each > 1 else 1.0) * counts[at], sizes[at])
        for at in range(len(own)):
            own[at] = sizes[at]
            total += abs(own[at])
    return total


def softmax(scores: Array, exps: Array) -> Array:
    """(n, K) int32 scores as uint16 probabilities out of CERTAIN, rounded down.

    `exps` is a uint32 table of exp(-x) whose first entry is 2**24; its last serves beyond its end.
    """
    probabilities = np.empty(scores.shape, np.uint16)
    _softmax(scores, exps, probabilities)
    return probabilities


@jit
def _softmax(scores: Array, exps: Array, probabilities: Array) -> None:
    n_classes = scores.shape[1]
    powers = np.empty(n_classes, np.int64)
    for row in range(len(scores)):
        top, total = scores[row, 0], 0
        for k in range(n_classes):
            top = max(top, scores[row, k])
        for k in range(n_classes):
            powers[k] = exps[np.uint32(min((top - scores[row, k]) >> _EXP_SHIFT, len(exps) - 1))]
            total += powers[k]
        share = (_CERTAIN << 40) // total
        for k in range(n_classes):
            probabilities[row, k] = (powers[k] * share) >> 40


def row_keys(codes: Codes) -> Array:
    """A uint64 hash of each row's uint8 codes, so that its luck does not depend on its place."""
    keys = np.zeros(codes.tiles.shape[1], np.uint64)
    _row_keys(codes.tiles.view(np.uint64)[..., 0], keys)
    return keys


@jit
def _mix(key: np.uint64) -> np.uint64:
    """SplitMix64's step."""
    key += np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@jit
def _row_keys(tiles: Array, keys: Array) -> None:
    for tile in tiles:
        for row in range(len(keys)):
            keys[row] = _mix(keys[row] ^ tile[row])


def draw_gradients(
    probabilities: Array,
    labels: Array,
    weights: Array,
    keys: Array,
    salt: int,
    wanted: int,
    sketch: Array,
) -> Gradients:
    """Draw about `wanted` rows at most, by how much they matter, and round their gradients.

    A row's need is its int32 weight times the probability that its label lacks. With `bar` the sum
    of all needs over `wanted`, a row is drawn with chance need / bar, decided by its key and
    `salt`, and then stands for the rows like it that were not. The gradient of class k goes to
    lane `sketch[k, 0]`, times the sign `sketch[k, 1]`. The curvature is half the Hessian's trace.
    """
    needs = np.empty(len(labels), np.int64)
    total = _needs(probabilities, labels, weights, needs)
    bar = total // wanted + 1
    scale = 2.0**29 / (total + float(bar) * len(labels))  # no overflow even if all are drawn
    rows = _draw(needs, keys, np.uint64(salt), bar)
    lanes = np.empty((len(rows), _LANES), np.int32)
    work = partial(_lanes, probabilities, labels, weights, needs, sketch, bar, scale, rows, lanes)
    threads.split(work, len(rows), _ROWS_FOR_A_THREAD)
    return Gradients(np.array([len(rows)], np.int32), rows, lanes, np.array([scale * _CERTAIN]))


@jit
def _needs(probabilities: Array, labels: Array, weights: Array, needs: Array) -> int:
    total = 0
    for row in range(len(needs)):
        needs[row] = weights[row] * (_CERTAIN - probabilities[row, np.uint32(labels[row])])
        total += needs[row]
    return total


@jit
def _draw(needs: Array, keys: Array, salt: np.uint64, bar: int) -> Array:
    rows = np.empty(len(needs), np.int32)
    count = 0
    for row in range(len(needs)):
        luck = np.int64(_mix(keys[row] ^ salt) >> np.uint64(32)) * 2.0**-32
        rows[count] = row
        count += luck * bar < needs[row]
    return rows[:count]


@jit
def _lanes(
    probabilities: Array,
    labels: Array,
    weights: Array,
    needs: Array,
    sketch: Array,
    bar: int,
    scale: float,
    rows: Array,
    lanes: Array,
    start: int,
    stop: int,
) -> None:
    sums = np.zeros(_LANES, np.int64)
    for at in range(start, stop):
        row = rows[at]
        curvature = np.int64(0)
        for k in range(len(sketch)):
            probability = np.int64(probabilities[row, k])
            sums[np.uint32(sketch[k, 0])] += sketch[k, 1] * probability
            curvature += probability * (_CERTAIN - probability)
        sums[sketch[labels[row], 0]] -= sketch[labels[row], 1] * _CERTAIN
        sums[_LANES - 1] = curvature // (2 * _CERTAIN)
        factor = max(needs[row], bar) / needs[row] * weights[row] * scale
        for lane in range(_LANES):
            lanes[at, lane] = np.rint(sums[lane] * factor)
            sums[lane] = 0


def leaf_sums(
    codes: Codes, tree: Array, probabilities: Array, labels: Array, weights: Array
) -> tuple[Array, Array]:
    """Each row's leaf, (n,) int32, and the leaves' sums, (2, leaves, K) int64.

    The sums are of weight times (CERTAIN for the label, minus the probability p), and of weight
    times p * (CERTAIN - p) // CERTAIN.
    """
    leaves = np.zeros(len(labels), np.int32)
    work = partial(_leaf_sums, codes.tiles, tree, probabilities, labels, weights, leaves)
    return leaves, sum(threads.split(work, len(labels), _ROWS_FOR_A_THREAD))


@jit
def _leaf_sums(
    tiles: Array,
    tree: Array,
    probabilities: Array,
    labels: Array,
    weights: Array,
    leaves: Array,
    start: int,
    stop: int,
) -> Array:
    n_tiles, n_rows, width = tiles.shape
    flat = tiles.reshape(-1)
    places = np.empty(len(tree), np.int64)
    for index in range(len(tree)):
        places[index] = tree[index, 0] % n_tiles * n_rows * width + tree[index, 0] // n_tiles
    sums = np.zeros((2, len(tree) + 1, probabilities.shape[1]), np.int64)
    for first in range(start, stop, _ROWS_AT_ONCE):
        block = leaves[first : min(first + _ROWS_AT_ONCE, stop)]
        nodes = 1
        while nodes <= len(tree):  # level by level, so that the rows' loads overlap
            for at in range(len(block)):
                node = np.uint32(nodes - 1 + block[at])
                code = flat[np.uint64(places[node] + (first + at) * width)]
                block[at] += nodes * (code > tree[node, 1])
            nodes *= 2
        for at in range(len(block)):
            row, leaf = np.uint32(first + at), np.uint32(block[at])
            weight = np.int64(weights[row])
            if weight:
                sums[0, leaf, labels[row]] += weight * _CERTAIN
                for k in range(probabilities.shape[1]):
                    probability = np.int64(probabilities[row, k])
                    sums[0, leaf, k] -= weight * probability
                    sums[1, leaf, k] += weight * (probability * (_CERTAIN - probability) >> 15)
    return sums


def take_step(
    scores: Array, leaves: Array, steps: Array, exps: Array, probabilities: Array
) -> None:
    """Add each row's leaf's int32 steps to its scores, and write their new `softmax`."""
    work = partial(_take_step, scores, leaves, steps, exps, probabilities)
    threads.split(work, len(scores), _ROWS_FOR_A_THREAD)


@jit
def _take_step(
    scores: Array,
    leaves: Array,
    steps: Array,
    exps: Array,
    probabilities: Array,
    start: int,
    stop: int,
) -> None:
    for first in range(start, stop, _ROWS_AT_ONCE):
        last = min(first + _ROWS_AT_ONCE, stop)
        block = scores[first:last]
        for at in range(len(block)):
            leaf = np.uint32(leaves[first + at])
            for k in range(block.shape[1]):
                block[at, k] += steps[leaf, k]
        _softmax(block, exps, probabilities[first:last])
