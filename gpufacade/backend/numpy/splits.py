"""The search for the splits of stumps and of trees."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.jit import jit
from gpufacade.backend.numpy._histograms import search_level, tiles_for_a_thread
from gpufacade.backend.numpy._stumps import StumpSearch
from gpufacade.backend.tables import LANES, NO_SPLIT, TILE, Codes, Gradients


def stump_search(codes: Codes, weights: Array) -> Callable[[Array], None]:
    """Make a function that finds the stump of least error, to be called once in each round.

    `weights` is (n,) int64, negative for the rows of the other classes. The function reads it anew
    at each call; between calls the weights' sizes may change, but not their signs. It writes the
    stump's feature, cut and margin to the first three entries of its int64 argument.

    The margin is the sum of the weights right of the cut minus the sum left of it, and the best
    stump has the largest absolute margin. Ties go to the lowest feature, then the lowest cut. The
    constant stump loses all ties. It is written as feature 0 with a cut past that feature's last,
    so every row is on its left. If every margin is 0, all three entries are 0.
    """
    return StumpSearch(codes, weights)


def grow_tree(
    codes: Codes, tiles: Array, gradients: Gradients, l2: float, least: float, tree: Array
) -> None:
    """Grow one tree on the drawn rows, level by level.

    tiles  IN   int32, ascending: the tiles whose features are searched
    l2     IN   added to every summed curvature; like `least`, in the units of the rows' weights
    least  IN   each side of a split must have a summed curvature above this
    tree   OUT  (2**depth - 1, 2) int32: each node's feature and cut

    Node i of level d is `tree[2**d - 1 + i]`; its children are nodes i and i + 2**d of the next.
    The score of a set of rows is the sum of the squares of its gradient lanes' sums, divided by
    (its curvature + `l2`). The best split is the one whose two sides' scores exceed their node's by
    most. Ties go to the lowest feature, then the lowest cut. A node that no split improves gets
    (0, NO_SPLIT).
    """
    count, scale = int(gradients.count[0]), float(gradients.scale[0])
    drawn = np.empty((len(tiles), count, TILE), np.uint8)
    features = (np.arange(TILE)[:, None] * len(codes.tiles) + tiles).ravel()
    grain = tiles_for_a_thread(count)
    whole, part = codes.tiles.view(np.uint64)[..., 0], drawn.view(np.uint64)[..., 0]
    threads.split(partial(_gather, whole, tiles, gradients.rows, part), len(tiles), grain)

    most_nodes = (len(tree) + 1) // 2
    kept = np.empty((len(tiles), most_nodes // 2, TILE, codes.bins, LANES), np.int32)
    shared = (drawn, codes.cuts[features], gradients.lanes, l2 * scale, least * scale, kept)
    order, bounds = np.arange(count, dtype=np.uint32), np.array([0, count])
    while True:
        nodes = len(bounds) - 1
        found = np.zeros((nodes, len(features), 2), np.float64)
        threads.split(partial(search_level, *shared, order, bounds, found), len(tiles), grain)
        level = tree[nodes - 1 : 2 * nodes - 1]
        chosen = _choose(found, features, level, NO_SPLIT)
        if nodes == most_nodes:
            return
        order, bounds = _route(drawn, order, bounds, chosen, level)


@jit
def _gather(whole: Array, tiles: Array, rows: Array, part: Array, start: int, stop: int) -> None:
    """Copy the drawn rows of the searched tiles into `part`; a row's codes are one uint64."""
    for index in range(start, stop):
        source, target = whole[tiles[index]], part[index]
        for at in range(len(target)):
            target[at] = source[np.uint32(rows[at])]


@jit
def _choose(found: Array, features: Array, level: Array, no_split: int) -> Array:
    """Write each node's best split to `level`, and give the index of its feature in `features`."""
    chosen = np.zeros(len(found), np.int64)
    for node in range(len(found)):
        best = 0.0
        level[node, 0], level[node, 1] = 0, no_split
        for place in range(len(features)):
            if found[node, place, 0] > best:
                best, chosen[node] = found[node, place, 0], place
                level[node, 0], level[node, 1] = features[place], found[node, place, 1]
    return chosen


@jit
def _route(
    tiles: Array, order: Array, bounds: Array, chosen: Array, level: Array
) -> tuple[Array, Array]:
    """Send each row to a child. Gives the next level's `order` and `bounds`; see `search_level`."""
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
