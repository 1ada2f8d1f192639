"""Boosted trees on a softmax loss, in integers. Each round grows one tree for all classes."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Context
from functools import cache, cached_property
from itertools import accumulate, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.steps import CLASS_GROUP, TREE_GROUP, Forest
from gpufacade.backend.tables import CERTAIN, EXP_BITS, LANES, NO_SPLIT, SCORE_BITS
from gpufacade.errors import InputError
from gpufacade.learning.coding import MAX_CODES, CodedTable
from gpufacade.learning.ensemble import (
    Ensemble,
    check_splits,
    checked_labels,
    checked_weights,
    require,
)

SCORE_UNIT = 1 << SCORE_BITS  # scores are fixed point: this stands for 1 in log probability

_HEAVIEST = 1 << 20  # weights are scaled to integers, of which this is the largest
_LONGEST_STEP = 4.0  # Newton's step overshoots where a class is thought nearly impossible
_LARGEST_SCORE = (1 << 30) - 1


@dataclass(frozen=True)
class TreeSettings:
    """How to boost.

    `l2` is added to the summed curvature (the loss's second derivative) of a set of rows, and each
    side of a split must have more than `min_leaf_weight` of it. For both, the rows' weights are
    scaled so that the mean of the positive ones is 1.
    """

    rounds: int = 300
    depth: int = 6
    learning_rate: float = 0.1
    l2: float = 10.0
    min_leaf_weight: float = 5.0
    feature_share: float = 0.25  # the fraction of the features that each tree searches
    rows_per_tree: int = 30_000  # about the most rows drawn to find splits; leaves use all rows
    seed: int = 0

    def __post_init__(self) -> None:
        valid = {
            "rounds": 1 <= self.rounds <= 50_000,
            "depth": 1 <= self.depth <= 10,
            "learning_rate": 0 < self.learning_rate <= 1,
            "l2": 0 < self.l2 < np.inf,
            "min_leaf_weight": 0 <= self.min_leaf_weight < np.inf,
            "feature_share": 0 < self.feature_share <= 1,
            "rows_per_tree": self.rows_per_tree >= 1,
        }
        for name, holds in valid.items():
            if not holds:
                raise InputError(f"{name} is out of range: {getattr(self, name)}")


@dataclass(frozen=True, eq=False)
class Trees(Ensemble):
    """Complete binary trees whose leaves hold a score for each class, in SCORE_UNITs."""

    n_features: int
    features: NDArray[np.int32]  # (trees, 2**depth - 1), in the order of `splits.grow_tree`
    thresholds: NDArray[np.float32]  # the same shape; the largest float where a node does not split
    leaves: NDArray[np.int32]  # (trees, 2**depth, classes)

    @property
    def n_classes(self) -> int:
        return int(self.leaves.shape[2])

    def check(self) -> None:
        check_splits(self.features, self.thresholds, self.n_features)
        n_trees, n_nodes = self.features.shape
        require(n_nodes > 0 and n_nodes & (n_nodes + 1) == 0, "features")
        require(self.leaves.dtype == np.int32 and self.leaves.ndim == 3, "leaves")
        require(self.leaves.shape[:2] == (n_trees, n_nodes + 1) and self.leaves.size, "leaves")
        reach = np.abs(self.leaves.astype(np.int64)).max(axis=(1, 2)).sum()
        require(reach <= _LARGEST_SCORE, "leaves")
        require(self._forest.edges.shape[1] <= MAX_CODES, "thresholds")

    def scores(self, columns: Array) -> Array:
        """(n, classes) int32 on the back end, for finite (features, n) float32 columns."""
        if len(columns) != self.n_features:
            raise InputError(
                f"the table has {len(columns)} features, not the {self.n_features} trained on"
            )
        return backend.scoring.sum_leaves(backend.device.upload(columns), self._forest)

    @cached_property
    def _forest(self) -> Forest:
        """The trees in the form that is scored, which compares codes instead of floats.

        Each threshold becomes a cut: its rank among the thresholds that its feature has in any
        tree. Trees and classes are padded to whole groups.
        """
        largest = np.finfo(np.float32).max
        splits = self.thresholds < largest
        features, thresholds = self.features[splits], self.thresholds[splits]
        levels, ranks = np.unique(thresholds, return_inverse=True)
        pairs, pair_of = np.unique(features * np.int64(len(levels)) + ranks, return_inverse=True)
        owners, ranks = np.divmod(pairs, max(len(levels), 1))
        places = np.arange(len(pairs)) - np.searchsorted(owners, owners)
        n_cuts = max(1 << (int(places.max(initial=0)) + 1).bit_length(), 8)
        edges = np.full((self.n_features, n_cuts), largest, np.float32)
        edges[owners, places] = levels[ranks]
        cuts = np.full(self.features.shape, NO_SPLIT, np.int32)
        cuts[splits] = places[pair_of]
        more_trees, more_classes = -len(cuts) % TREE_GROUP, -self.n_classes % CLASS_GROUP
        nodes = np.pad(self.features << 8 | cuts, ((0, more_trees), (0, 0)))
        leaves = np.pad(self.leaves, ((0, more_trees), (0, 0), (0, more_classes)))
        groups = np.stack(np.split(leaves, leaves.shape[2] // CLASS_GROUP, axis=2))
        return Forest(edges, nodes, groups, self.n_classes)


def softmax(scores: Array) -> Array:
    """(n, K) int32 scores on the back end as uint16 probabilities out of CERTAIN, rounded down."""
    return backend.losses.softmax(scores, backend.device.resident(_exps()))


@cache
def _exps() -> NDArray[np.uint32]:
    """A table of 2**24 exp(-x) for x from 0 to 12, past which a probability rounds to 0."""
    exact = Context(prec=30)
    ratio = exact.exp(exact.divide(-1, 1 << EXP_BITS))
    powers = accumulate(repeat(ratio, 12 << EXP_BITS), exact.multiply, initial=exact.plus(1 << 24))
    return np.array([round(power) for power in powers], np.uint32)


def fit_trees(
    coded: CodedTable,
    labels: NDArray[Any],
    n_classes: int,
    weights: NDArray[Any] | None = None,
    settings: TreeSettings = TreeSettings(),
    on_round: Callable[[], object] | None = None,
) -> tuple[Trees, Array]:
    """Boost trees, and return them with their `scores` for every row of the table.

    `labels` and `weights` are on the host. Rows of weight zero take no part, whatever their label,
    but are still scored. So a fold whose weights are zero gets the scores of trees that never
    learnt from it.
    """
    xp, device, losses = backend.xp, backend.device, backend.losses
    codes, n_rows = coded.codes, len(coded)
    if codes.bins > MAX_CODES:
        raise InputError(f"trees need a table with at most {MAX_CODES} codes for a feature")
    weights = checked_weights(weights, n_rows)
    labels = np.where(weights > 0, checked_labels(labels, n_rows), np.int32(0))
    if labels.min() < 0 or labels.max() >= n_classes:
        raise InputError(f"the labels must be from 0 to {n_classes - 1}")
    whole = np.ceil(weights / weights.max() * _HEAVIEST).astype(np.int32)
    mean_weight = int(whole.sum(dtype=np.int64)) / np.count_nonzero(whole)
    l2, least = settings.l2 * mean_weight, settings.min_leaf_weight * mean_weight

    salts, tiles, sketches = _plan(settings, len(codes.tiles), n_classes)
    tiles, sketches, labels, whole = map(device.upload, (tiles, sketches, labels, whole))
    keys, exps = losses.row_keys(codes), device.resident(_exps())
    nodes = xp.zeros((settings.rounds, 2**settings.depth - 1, 2), np.int32)
    leaves = xp.zeros((settings.rounds, 2**settings.depth, n_classes), np.int32)
    scores = xp.zeros((n_rows, n_classes), np.int32)
    probabilities = softmax(scores)
    for index, salt in enumerate(salts):
        state = (probabilities, labels, whole)
        gradients = losses.draw_gradients(
            *state, keys, salt, settings.rows_per_tree, sketches[index]
        )
        backend.splits.grow_tree(codes, tiles[index], gradients, l2, least, nodes[index])
        reached, sums = losses.leaf_sums(codes, nodes[index], *state)
        newton = xp.clip(sums[0] / (sums[1] + l2 * CERTAIN), -_LONGEST_STEP, _LONGEST_STEP)
        leaves[index] = xp.rint(newton * (settings.learning_rate * SCORE_UNIT)).astype(np.int32)
        losses.take_step(scores, reached, leaves[index], exps, probabilities)
        if on_round is not None:
            on_round()

    nodes, leaves = device.download(nodes, leaves)
    features, cuts = nodes[..., 0].copy(), nodes[..., 1]
    thresholds = coded.thresholds[features, np.where(cuts == NO_SPLIT, -1, cuts)]
    return Trees(coded.n_features, features, thresholds, leaves), scores


def _plan(
    settings: TreeSettings, n_tiles: int, n_classes: int
) -> tuple[list[int], NDArray[np.int32], NDArray[np.int32]]:
    """Make the random choices of every round, from the seed.

    They are a salt for the hash that draws rows, the tiles of features to search, and for each
    class the histogram lane that its gradient is added to, with a sign. Where classes share a lane,
    squaring its sum adds products of their gradients; the random signs make those cancel on average
    over the rounds. The bits come from a hash, since NumPy's generators may change.
    """
    width = 1 + n_tiles + n_classes
    stream = hashlib.shake_128(str(settings.seed).encode()).digest(8 * width * settings.rounds)
    bits = np.frombuffer(stream, "<u8").reshape(settings.rounds, width)
    salts, for_tiles, for_classes = np.split(bits, [1, 1 + n_tiles], axis=1)
    searched = max(1, round(settings.feature_share * n_tiles))
    tiles = np.sort(for_tiles.argsort(kind="stable")[:, :searched])
    lanes = for_classes.argsort(kind="stable") % (LANES - 1)
    sketches = np.stack([lanes, np.where(for_classes & 1, 1, -1)], axis=2)
    return (salts[:, 0] >> 1).tolist(), tiles.astype(np.int32), sketches.astype(np.int32)
