"""The search for splits: one histogram and one scan, for stumps and for trees."""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.numpy._jit import jit
from gpufacade.backend.tables import Codes, Gradients

# As in backend.tables. Numba's cache would not notice a change made there.
_TILE = 8
_LANES = 8
_NO_SPLIT = 255

_CODES_FOR_A_THREAD = 1 << 19  # less work than this is not worth handing over


def best_stump(codes: Codes, weights: Array, record: Array) -> None:
    """Write the feature, cut and margin of the stump of least weighted error to `record[:3]`.

    `weights` is (n,) int64, negative for the rows of the other classes. The margin is their sum
    right of the cut minus their sum left of it, and the best stump has the largest absolute margin.
    Ties go to the lowest feature, then the lowest cut. Last comes the constant stump, which is
    feature 0 with the cut past its last. If every margin is 0, all three are 0.
    """
    n_tiles, n_rows, _ = codes.tiles.shape
    found = np.zeros((len(codes.cuts), 2), np.float64)
    search = partial(_search_stumps, codes.tiles, codes.cuts, codes.bins, weights[:, None], found)
    threads.split(search, n_tiles, _grain(n_rows))
    feature = np.abs(found[:, 0]).argmax()
    (margin, cut), constant = found[feature], -weights.sum()
    wins = abs(constant) > abs(margin)
    record[:3] = (0, codes.cuts[0], constant) if wins else (feature, cut, margin)


def grow_tree(
    codes: Codes, tiles: Array, gradients: Gradients, l2: float, least: float, tree: Array
) -> None:
    """Fill `tree`, (2**depth - 1, 2) int32, with each node's feature and cut, level by level.

    Node i of level d is `tree[2**d - 1 + i]`; its children are nodes i and i + 2**d of the next.
    Only the features of `tiles` (int32, ascending) are searched. A set of rows scores the sum of
    its squared gradient lanes over its curvature plus `l2`. The best split adds most to that
    score, and leaves a curvature above `least` on each side; both are in units of weight. Ties go
    to the lowest feature, then the lowest cut. A node that gains nothing gets (0, NO_SPLIT).
    """
    count, scale = int(gradients.count[0]), float(gradients.scale[0])
    drawn = np.empty((len(tiles), count, _TILE), np.uint8)
    features = (np.arange(_TILE)[:, None] * len(codes.tiles) + tiles).ravel()
    grain = _grain(count)
    whole, part = codes.tiles.view(np.uint64)[..., 0], drawn.view(np.uint64)[..., 0]
    threads.split(partial(_gather, whole, tiles, gradients.rows, part), len(tiles), grain)

    most_nodes = (len(tree) + 1) // 2
    kept = np.empty((len(tiles), most_nodes // 2, _TILE, codes.bins, _LANES), np.int32)
    shared = (drawn, codes.cuts[features], gradients.lanes, l2 * scale, least * scale, kept)
    order, bounds = np.arange(count, dtype=np.uint32), np.array([0, count])
    while True:
        nodes = len(bounds) - 1
        found = np.zeros((nodes, len(features), 2), np.float64)
        threads.split(partial(_search_level, *shared, order, bounds, found), len(tiles), grain)
        level = tree[nodes - 1 : 2 * nodes - 1]
        chosen = _choose(found, features, level)
        if nodes == most_nodes:
            return
        order, bounds = _route(drawn, order, bounds, chosen, level)


def _grain(n_rows: int) -> int:
    return 1 + _CODES_FOR_A_THREAD // (_TILE * n_rows + 1)


def _lanes_of(array: Any) -> int:
    return 1 if array.dtype == types.int64 else _LANES


@intrinsic  # type: ignore[untyped-decorator]
def _lanes(_context: Any, array: Any) -> Any:
    """The sums in a bin, as a constant, so that loops over them unroll."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, _lanes_of(array))


@intrinsic  # type: ignore[untyped-decorator]
def _add_row(_context: Any, sums: Any, tile: Any, values: Any, row: Any) -> Any:
    """`sums[slot, tile[row, slot]] += values[row]` for each slot, as one vector addition each.

    Numba's own code adds the lanes one by one, and reads `values[row]` again after each store.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        histogram, codes, addends = (
            context.make_array(kind)(context, builder, argument)
            for kind, argument in zip(signature.args[:3], arguments, strict=False)
        )
        index = context.get_value_type(types.intp)
        cell = context.get_value_type(values.dtype)
        if _lanes_of(values) > 1:
            cell = ir.VectorType(cell, _LANES)
        at = context.cast(builder, arguments[3], row, types.intp)
        addend = builder.gep(builder.bitcast(addends.data, cell.as_pointer()), [at])
        addend = builder.load(addend, align=4)
        first_code = builder.gep(codes.data, [builder.mul(at, index(_TILE))])
        cells = builder.bitcast(histogram.data, cell.as_pointer())
        bins = builder.extract_value(histogram.shape, 1)
        for slot in range(_TILE):
            code = builder.zext(builder.load(builder.gep(first_code, [index(slot)])), index)
            target = builder.gep(builder.gep(cells, [builder.mul(bins, index(slot))]), [code])
            builder.store(builder.add(builder.load(target, align=4), addend), target, align=4)

    return types.void(sums, tile, values, row), generate


@jit
def _scan(sums: Array, cuts: Array, l2: float, least: float, found: Array) -> None:
    """Write the score and the cut of the best split of each of a tile's features, if it has one."""
    lanes = _lanes(sums)
    total, left = np.zeros(_LANES, np.int64), np.zeros(_LANES, np.int64)
    for code in range(cuts[0] + 1):
        for lane in range(lanes):
            total[lane] += sums[0, code, lane]
    squares = 0
    for lane in range(lanes - 1):
        squares += total[lane] * total[lane]
    unsplit = squares / (total[-1] + l2)
    for slot in range(_TILE):
        left[:] = 0
        best, best_cut = 0.0, 0
        for cut in range(cuts[slot]):
            for lane in range(lanes):
                left[lane] += sums[slot, cut, lane]
            if lanes == 1:
                score = float(total[0] - 2 * left[0])  # exact: the weights sum to about 2**52
            else:
                left_curvature = left[_LANES - 1]
                right_curvature = total[_LANES - 1] - left_curvature
                if left_curvature <= least:
                    continue
                if right_curvature <= least:
                    break
                left_squares = right_squares = 0
                for lane in range(_LANES - 1):
                    left_squares += left[lane] * left[lane]
                    right_squares += (total[lane] - left[lane]) * (total[lane] - left[lane])
                split = left_squares / (left_curvature + l2) + right_squares / (
                    right_curvature + l2
                )
                score = max(split - unsplit, 0.0)
            if abs(score) > abs(best):
                best, best_cut = score, cut
        found[slot, 0], found[slot, 1] = best, best_cut


@jit
def _search_stumps(
    tiles: Array, cuts: Array, bins: int, weights: Array, found: Array, start: int, stop: int
) -> None:
    sums = np.empty((_TILE, bins, 1), np.int64)
    for index in range(start, stop):
        tile = tiles[index]
        sums.fill(0)
        for row in range(len(tile)):
            _add_row(sums, tile, weights, row)
        _scan(sums, cuts[index :: len(tiles)], 0.0, 0.0, found[index :: len(tiles)])


@jit
def _gather(whole: Array, tiles: Array, rows: Array, part: Array, start: int, stop: int) -> None:
    for index in range(start, stop):
        source, target = whole[tiles[index]], part[index]
        for at in range(len(target)):
            target[at] = source[np.uint32(rows[at])]


@jit
def _search_level(
    tiles: Array,
    cuts: Array,
    lanes: Array,
    l2: float,
    least: float,
    kept: Array,
    order: Array,
    bounds: Array,
    found: Array,
    start: int,
    stop: int,
) -> None:
    """Sum the smaller of each two siblings; the larger is what that leaves of their parent."""
    nodes, n_tiles = len(found), len(tiles)
    parents = nodes // 2
    pair = np.empty((2, _TILE, kept.shape[3], _LANES), np.int32)
    smaller, larger = pair[0].reshape(-1), pair[1].reshape(-1)
    sums = pair[0]
    for parent in range(max(parents, 1)):
        small, large = parent, parent + parents
        if bounds[small + 1] - bounds[small] > bounds[large + 1] - bounds[large]:
            small, large = large, small
        if bounds[large + 1] == bounds[large]:
            continue
        rows = order[bounds[small] : bounds[small + 1]]
        for index in range(start, stop):
            tile = tiles[index]
            smaller.fill(0)
            for at in range(len(rows)):
                _add_row(sums, tile, lanes, rows[at])
            if parents:
                before = kept[index, parent].reshape(-1)
                for at in range(len(before)):
                    larger[at] = before[at] - smaller[at]
            for side in range(2 if parents else 1):
                node = large if side else small
                _scan(pair[side], cuts[index::n_tiles], l2, least, found[node, index::n_tiles])
                if nodes <= kept.shape[1]:
                    source, target = larger if side else smaller, kept[index, node].reshape(-1)
                    for at in range(len(target)):
                        target[at] = source[at]


@jit
def _choose(found: Array, features: Array, level: Array) -> Array:
    """Write each node's split, and return its feature's place among those searched."""
    chosen = np.zeros(len(found), np.int64)
    for node in range(len(found)):
        best = 0.0
        level[node, 0], level[node, 1] = 0, _NO_SPLIT
        for place in range(len(features)):
            if found[node, place, 0] > best:
                best, chosen[node] = found[node, place, 0], place
                level[node, 0], level[node, 1] = features[place], found[node, place, 1]
    return chosen


@jit
def _route(
    tiles: Array, order: Array, bounds: Array, chosen: Array, level: Array
) -> tuple[Array, Array]:
    """The rows of the next level, node by node, and where each node's begin."""
    nodes = len(chosen)
    lefts, rights = np.empty(len(order), np.uint32), np.empty(len(order), np.uint32)
    following = np.zeros(2 * nodes + 1, np.int64)
    n_left = n_right = 0
    for node in range(nodes):
        column, cut = (
            tiles[chosen[node] % len(tiles), :, chosen[node] // len(tiles)],
            level[node, 1],
        )
        for row in order[bounds[node] : bounds[node + 1]]:
            lefts[n_left] = rights[n_right] = row
            n_right += column[row] > cut
            n_left += column[row] <= cut
        following[node + 1], following[nodes + node + 1] = n_left, n_right
    for at in range(n_right):
        lefts[n_left + at] = rights[at]
    for node in range(nodes):
        following[nodes + node + 1] += n_left
    return lefts, following
