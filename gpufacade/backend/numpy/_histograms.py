"""Sum rows into histograms over their codes, and scan those for the best split.

Stumps and trees share both steps. A bin holds one int64 sum for stumps, and _LANES int32 sums for
trees. A feature's slot is its place in its tile.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gpufacade.backend.contract import Array
from gpufacade.backend.jit import jit
from gpufacade.backend.numpy._vectors import require_contiguous

# As in backend.tables. Numba's cache would not notice a change made there.
_TILE = 8
_LANES = 8

_ROWS_IN_CACHE = 1 << 14
_ROWS_AHEAD = 512
_CODES_FOR_A_THREAD = 1 << 19  # less work than this is not worth handing over


def tiles_for_a_thread(n_rows: int) -> int:
    return 1 + _CODES_FOR_A_THREAD // (_TILE * n_rows + 1)


def _lanes_of(array: Any) -> int:
    return 1 if array.dtype == types.int64 else _LANES


@intrinsic  # type: ignore[untyped-decorator]
def _lanes(_context: Any, array: Any) -> Any:
    """The number of sums in a bin, as a compile-time constant, so that loops over them unroll."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, _lanes_of(array))


@intrinsic  # type: ignore[untyped-decorator]
def _add_row(_context: Any, sums: Any, tile: Any, row: Any, values: Any, at: Any) -> Any:
    """`sums[slot, tile[row, slot]] += values[at]` for each slot, as one vector addition each.

    Numba's own code adds the lanes one by one, and reads `values[at]` again after each store.
    """
    for array in (sums, tile, values):
        require_contiguous(array)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        histogram, codes, addends = (
            context.make_array(signature.args[place])(context, builder, arguments[place])
            for place in (0, 1, 3)
        )
        row_index, value_index = (
            context.cast(builder, arguments[place], signature.args[place], types.intp)
            for place in (2, 4)
        )
        index = context.get_value_type(types.intp)
        cell = context.get_value_type(values.dtype)
        if _lanes_of(values) > 1:
            cell = ir.VectorType(cell, _LANES)
        addend = builder.gep(builder.bitcast(addends.data, cell.as_pointer()), [value_index])
        addend = builder.load(addend, align=4)
        first_code = builder.gep(codes.data, [builder.mul(row_index, index(_TILE))])
        cells = builder.bitcast(histogram.data, cell.as_pointer())
        bins = builder.extract_value(histogram.shape, 1)
        for slot in range(_TILE):
            code = builder.zext(builder.load(builder.gep(first_code, [index(slot)])), index)
            target = builder.gep(builder.gep(cells, [builder.mul(bins, index(slot))]), [code])
            builder.store(builder.add(builder.load(target, align=4), addend), target, align=4)

    return types.void(sums, tile, row, values, at), generate


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_context: Any, tile: Any, row: Any) -> Any:
    """Ask for a row's codes ahead of their use. The row need not exist."""
    require_contiguous(tile)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        codes = context.make_array(tile)(context, builder, arguments[0]).data
        index = context.cast(builder, arguments[1], row, types.intp)
        address = builder.gep(codes, [builder.mul(index, index.type(_TILE))])
        address, flag = builder.bitcast(address, ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(prefetch, [address, flag(0), flag(3), flag(1)])  # read, keep near, data

    return types.void(tile, row), generate


@jit
def _scan(sums: Array, cuts: Array, l2: float, least: float, found: Array) -> None:
    """Find the best cut of each feature of one tile.

    sums   IN   (_TILE, bins, lanes): the features' histograms
    cuts   IN   (_TILE,): each feature's number of cuts
    found  OUT  (_TILE, 2): the best score and its cut, or two zeros if no cut scores

    The score is a stump's margin, or what a tree's split gains. Only trees use `l2` and `least`.
    """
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
def search_stumps(
    tiles: Array,  # IN: `Codes.tiles`
    searched: Array,  # IN: the indices of the tiles to search
    cuts: Array,  # IN: `Codes.cuts`
    bins: int,
    weights: Array,  # IN: (n,) int64, negative for the rows of the other classes
    found: Array,  # OUT: (features, 2), the best margin and its cut
    start: int,  # with `stop`, this thread's part of `searched`
    stop: int,
) -> None:
    """Find the best stump of each feature of some tiles exactly, from all rows."""
    sums = np.empty((_TILE, bins, 1), np.int64)
    for index in searched[start:stop]:
        tile = tiles[index]
        sums.fill(0)
        for row in range(len(tile)):
            _add_row(sums, tile, row, weights, row)
        _scan(sums, cuts[index :: len(tiles)], 0.0, 0.0, found[index :: len(tiles)])


@jit
def estimate_stumps(
    tiles: Array,  # IN: `Codes.tiles`
    cuts: Array,  # IN: `Codes.cuts`
    estimates: Array,  # IN/OUT: (tiles, 2, _TILE * bins) float64 histograms
    factors: Array,  # IN: (2,), what the old estimates are multiplied by
    rows: Array,  # IN: (2, n), the rows whose weights changed by another factor
    changes: Array,  # IN: (2, n), what must be added for each of those rows
    counts: Array,  # IN: (2,), how many entries of `rows` and `changes` are filled
    found: Array,  # OUT: (features, 2), the best estimated margin and its cut
    start: int,  # with `stop`, this thread's tiles
    stop: int,
) -> None:
    """Update the estimated histograms for a new round, and scan them; see `_stumps`.

    Positive and negative weights are kept apart, at index 0 and 1 of the inputs' axes of length 2.
    """
    sums = np.empty((2, _TILE, estimates.shape[2] // _TILE, 1), np.int64)
    first, second = sums[0].reshape(-1), sums[1].reshape(-1)
    stretches = 1 + tiles.shape[1] // _ROWS_IN_CACHE
    for index in range(start, stop):
        tile = tiles[index]
        sums.fill(0)
        for stretch in range(stretches):  # both signs read a stretch while it is in the cache
            for sign in range(2):
                own, count = sums[sign], counts[sign]
                span = slice(count * stretch // stretches, count * (stretch + 1) // stretches)
                own_rows, own_changes = rows[sign][span], changes[sign][span]
                for at in range(len(own_rows)):
                    _prefetch(tile, own_rows[at] + _ROWS_AHEAD)
                    _add_row(own, tile, own_rows[at], own_changes, at)
        positive, negative = estimates[index, 0], estimates[index, 1]
        for at in range(len(first)):
            positive[at] = positive[at] * factors[0] + first[at]
            negative[at] = negative[at] * factors[1] + second[at]
            first[at] = positive[at] + negative[at]
        _scan(sums[0], cuts[index :: len(tiles)], 0.0, 0.0, found[index :: len(tiles)])


@jit
def search_level(
    tiles: Array,  # IN: (searched tiles, drawn rows, _TILE) codes
    cuts: Array,  # IN: each searched feature's number of cuts
    lanes: Array,  # IN: (drawn rows, _LANES), their gradients and curvature
    l2: float,  # with `least`, as in `grow_tree` but in the units of `lanes`
    least: float,
    kept: Array,  # IN/OUT: histograms by tile and node; the parents', then this level's
    order: Array,  # IN: the drawn rows, sorted by node
    bounds: Array,  # IN: node i has the rows `order[bounds[i] : bounds[i + 1]]`
    found: Array,  # OUT: (nodes, searched features, 2), the best gain and its cut; zero at first
    start: int,  # with `stop`, this thread's tiles
    stop: int,
) -> None:
    """Find the best cut of each searched feature, for every node of one level of a tree.

    Of two siblings, only the one with fewer rows is summed. The other's histogram is their parent's
    minus that one. The last level's histograms are not kept.
    """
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
                _add_row(sums, tile, rows[at], lanes, rows[at])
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
