"""What a round of boosting does to each row: AdaBoost's weights, and the softmax loss."""

from functools import partial

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.jit import jit
from gpufacade.backend.tables import Codes, Gradients

# As in backend.tables. Numba's cache would not notice a change made there.
_LANES = 8
_EXP_SHIFT = 4
_CERTAIN = 1 << 15

_ROWS_FOR_A_THREAD = 8192
_ROWS_AT_ONCE = 256


def reweight(codes: Codes, weights: Array, repeats: Array, records: Array) -> None:
    """Rescale the weights, so that the rows that a stump got wrong sum to 2**51, as do the others.

    weights  IN/OUT  (n,) int64, negative for the rows of the other classes
    repeats  IN      (n,) float64: how many equal rows each row stands for. The weight of one of
                     them is rounded and kept at 1 or more, and then multiplied by their number.
    records  IN/OUT  (2, 4) int64. Row 0 holds the stump's feature, cut and margin, and the sum of
                     the absolute weights. Their new sum is added to `records[1, 3]`.

    Nothing changes after a stump that is perfect or no better than chance.
    """
    feature, cut, margin, total = records[0].tolist()
    error = (total - abs(margin)) // 2
    if margin and error > 0:
        column = codes.tiles[feature % len(codes.tiles), :, feature // len(codes.tiles)]
        factors = 2.0**51 / error, 2.0**51 / (total - error)
        records[1, 3] += _reweight(column, cut, margin > 0, *factors, weights, repeats)


@jit
def _reweight(
    column: Array,  # IN: the codes of the stump's feature
    cut: int,
    rising: bool,  # whether the stump says "yes" above the cut
    wrong: float,  # the factor for the rows that it got wrong
    right: float,  # and for the others
    weights: Array,  # IN/OUT
    repeats: Array,  # IN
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
        for at in range(len(own)):  # vectorises only without the int64 conversions
            each = np.rint(abs(sizes[at]) / counts[at] * factors[at])
            sizes[at] = np.copysign((each if each > 1 else 1.0) * counts[at], sizes[at])
        for at in range(len(own)):
            own[at] = sizes[at]
            total += abs(own[at])
    return total


def softmax(scores: Array, exps: Array) -> Array:
    """(n, K) int32 scores as uint16 probabilities out of CERTAIN, rounded down.

    `exps` is a uint32 table of 2**24 exp(-x), from x = 0. Any x past its end takes its last entry.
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
    """A uint64 hash of each row's uint8 codes, from which `draw_gradients` makes random numbers.

    So whether a row is drawn depends on its values, and not on its position in the table.
    """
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
    """Draw the rows for one tree, favouring the badly predicted, and give their integer gradients.

    probabilities  IN  (n, K) uint16, out of CERTAIN
    labels         IN  (n,) int32
    weights        IN  (n,) int32
    keys           IN  (n,) uint64, from `row_keys`
    salt           IN  hashed with a row's key, to give its random number for this round
    wanted         IN  the most rows to draw, on average
    sketch         IN  (K, 2) int32: the lane that each class's gradient is added to, and its sign

    A row's need is its weight times the probability given to the wrong classes. With `bar` the sum
    of all needs divided by `wanted`, a row is drawn with chance min(need / bar, 1). Its weight is
    then divided by that chance, to make up for the rows that were not drawn. The last lane holds
    the curvature, which is half the trace of the loss's Hessian.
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
    probabilities: Array,  # IN: like `labels`, `weights` and `sketch`, as in `draw_gradients`
    labels: Array,
    weights: Array,
    needs: Array,  # IN: (n,) int64
    sketch: Array,
    bar: int,  # the need from which a row is always drawn
    scale: float,  # keeps the sums of the lanes within int32
    rows: Array,  # IN: the drawn rows
    lanes: Array,  # OUT: (drawn rows, _LANES)
    start: int,  # with `stop`, this thread's part of `rows`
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
    """Send every row through a tree, and sum what the leaves' Newton steps need.

    Gives each row's leaf, (n,) int32, and the sums, (2, leaves, K) int64. With p a row's
    probability of a class, `sums[0]` adds up the negative gradient: weight * (CERTAIN - p) for the
    row's own class and weight * -p for the others. `sums[1]` adds up the curvature,
    weight * (p * (CERTAIN - p) // CERTAIN).
    """
    leaves = np.zeros(len(labels), np.int32)
    work = partial(_leaf_sums, codes.tiles, tree, probabilities, labels, weights, leaves)
    return leaves, sum(threads.split(work, len(labels), _ROWS_FOR_A_THREAD))


@jit
def _leaf_sums(
    tiles: Array,  # IN: `Codes.tiles`
    tree: Array,  # IN: (nodes, 2), each node's feature and cut
    probabilities: Array,  # IN: (n, K)
    labels: Array,  # IN
    weights: Array,  # IN
    leaves: Array,  # IN/OUT: zero at first, then each row's leaf
    start: int,  # with `stop`, this thread's rows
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
    """Add a new tree to the rows' scores, and bring their probabilities up to date.

    scores         IN/OUT  (n, K) int32
    leaves         IN      (n,) int32: each row's leaf
    steps          IN      (leaves, K) int32: what each leaf adds
    exps           IN      as for `softmax`
    probabilities  OUT     (n, K) uint16: the `softmax` of the new scores
    """
    work = partial(_take_step, scores, leaves, steps, exps, probabilities)
    threads.split(work, len(scores), _ROWS_FOR_A_THREAD)


@jit
def _take_step(
    scores: Array,  # IN/OUT
    leaves: Array,
    steps: Array,
    exps: Array,
    probabilities: Array,  # OUT
    start: int,  # with `stop`, this thread's rows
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
