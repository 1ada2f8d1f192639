"""Send the rows of a table through boosted trees, or through stumps. No value may be NaN."""

from functools import partial

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.jit import helper, jit
from gpufacade.backend.numpy._vectors import (
    aligned,
    bits_of,
    convert,
    load,
    load_some,
    mask_of,
    pick,
    splat,
    store,
    where,
)
from gpufacade.backend.steps import CLASS_GROUP, TREE_GROUP, Forest

# A set of rows is a bit for each, so one instruction takes hundreds of rows through a node.
_WORDS = 8  # of 64 bits in a set: a cache line
_ROWS = 64 * _WORDS
_LANES = 8


def sum_leaves(columns: Array, forest: Forest) -> Array:
    """The (n, K) int32 sums of the leaves that the rows of (features, n) float32 columns reach.

    A tree's nodes are in the order of `splits.grow_tree`.
    """
    n_rows, (groups, n_trees, n_leaves, _) = columns.shape[1], forest.leaves.shape
    n_features, cuts = forest.edges.shape
    ladders = forest.edges.reshape(n_features, _LANES, -1).transpose(0, 2, 1).copy()
    sums = aligned((groups, n_rows, CLASS_GROUP), np.int32)

    def add_up(start: int, stop: int) -> None:
        codes, above = aligned((_ROWS,), np.uint8), aligned((n_features, cuts, _WORDS), np.uint64)
        arrived, rights = aligned((2, n_leaves, _WORDS), np.uint64)
        scratch = arrived, rights, aligned((TREE_GROUP * _ROWS,), np.min_scalar_type(n_leaves - 1))
        for first in range(start, stop, _ROWS):
            count = min(_ROWS, stop - first)
            _compare(columns, ladders, first, count, codes, above)
            _add_leaves(forest.nodes, forest.leaves, above, first, count, *scratch, sums)

    threads.split(add_up, n_rows, _ROWS + (1 << 19) // (n_trees + 1))
    return np.concatenate(sums, axis=1)[:, : forest.classes].copy()


@jit
def _compare(
    columns: Array,
    ladders: Array,  # a feature's edges in _LANES ladders, as (rungs, _LANES)
    first: int,
    count: int,
    codes: Array,  # scratch
    above: Array,  # OUT: for each cut of each feature, the set of the rows with a higher code
) -> None:
    n_features, rungs, _ = ladders.shape
    for feature in range(n_features):
        for row in range(0, count, _LANES):
            values = load_some(
                columns, feature * columns.shape[1] + first + row, _LANES, count - row
            )
            # The ladders' top rungs say which ladder a value is on, and only that one is climbed.
            ladder = splat(0, np.int32, _LANES)
            for lower in range(_LANES - 1):
                ladder += convert(values > ladders[feature, rungs - 1, lower], np.int32)
            code = ladder * rungs
            for rung in range(rungs - 1):
                edges = load(ladders, (feature * rungs + rung) * _LANES, _LANES)
                code += convert(values > pick(edges, ladder), np.int32)
            store(codes, row, convert(code, np.uint8))
        # Take in the codes' bits from the lowest. After each, the first `known` sets are right.
        sets, known = feature * above.shape[1] * _WORDS, 1
        store(above, sets, splat(0, np.uint64, _WORDS))
        while known < above.shape[1]:
            for word in range(_WORDS):
                above[feature, known, word] = bits_of(load(codes, 64 * word, 64) & known != 0)
            has_bit = load(above, sets + known * _WORDS, _WORDS)
            for cut in range(known):
                lower_bits_above = load(above, sets + cut * _WORDS, _WORDS)
                store(above, sets + cut * _WORDS, has_bit | lower_bits_above)
                store(above, sets + (cut + known) * _WORDS, has_bit & lower_bits_above)
            known *= 2


@helper
def _walk(nodes: Array, tree: int, above: Array, arrived: Array, rights: Array) -> int:
    """Fill `rights` with the set of the rows that go right at each level. Gives the depth."""
    cuts, depth, level = above.shape[1], 0, 1
    store(arrived, 0, splat(-1, np.uint64, _WORDS))
    while level <= nodes.shape[1]:  # `level` is the number of nodes at that depth
        all_right = splat(0, np.uint64, _WORDS)
        for place in range(level):
            node = nodes[tree, np.uint64(level - 1 + place)]
            test = (node >> 8) * cuts + (node & (cuts - 1))  # no row is above the last cut
            here = load(arrived, place * _WORDS, _WORDS)
            right = here & load(above, test * _WORDS, _WORDS)
            store(arrived, place * _WORDS, here - right)
            store(arrived, (place + level) * _WORDS, right)
            all_right = all_right | right
        store(rights, depth * _WORDS, all_right)
        depth, level = depth + 1, 2 * level
    return depth


@jit
def _add_leaves(
    nodes: Array,
    leaves: Array,
    above: Array,  # from `_compare`
    first: int,
    count: int,
    arrived: Array,  # scratch: the rows at each node of a level
    rights: Array,  # scratch
    reached: Array,  # scratch: each row's leaf in each tree of a group
    sums: Array,  # OUT: (groups of classes, rows, CLASS_GROUP)
) -> None:
    groups, n_trees, n_leaves, _ = leaves.shape
    for first_tree in range(0, n_trees, TREE_GROUP):
        for tree in range(TREE_GROUP):
            depth = _walk(nodes, first_tree + tree, above, arrived, rights)
            for word in range(_WORDS):
                to = tree * _ROWS + 64 * word
                leaf = 0 * load(reached, to, 64)
                for level in range(depth - 1, -1, -1):
                    leaf += leaf
                    leaf = where(mask_of(rights[np.uint64(level), word]), leaf + 1, leaf)
                store(reached, to, leaf)
        for group in range(groups):
            first_leaf = (group * n_trees + first_tree) * n_leaves
            for row in range(count):
                to = (group * sums.shape[1] + first + row) * CLASS_GROUP
                total = load(sums, to, CLASS_GROUP)
                for tree in range(TREE_GROUP):
                    own = first_leaf + tree * n_leaves + reached[np.uint64(tree * _ROWS + row)]
                    total += load(leaves, own * CLASS_GROUP, CLASS_GROUP)
                store(sums, to, total)


def sum_votes(table: Array, features: Array, thresholds: Array, votes: Array) -> Array:
    """The (n, K) int64 sums of stumps' votes on the rows of an (n, F) float32 table.

    `features` and `votes` (int32) and `thresholds` (float32) are (rounds, K). A value above the
    threshold gets the vote, and any other its negative.
    """
    sums = np.zeros((len(table), votes.shape[1]), np.int64)
    work = partial(_sum_votes, table, features, thresholds, votes, sums)
    threads.split(work, len(table), 1 + (1 << 16) // (votes.size + 1))
    return sums


@jit
def _sum_votes(
    table: Array,
    features: Array,
    thresholds: Array,
    votes: Array,
    sums: Array,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        for k in range(votes.shape[1]):
            total = 0
            for stump in range(len(votes)):
                is_above = table[row, np.uint64(features[stump, k])] > thresholds[stump, k]
                total += votes[stump, k] * (2 * is_above - 1)
            sums[row, k] = total
