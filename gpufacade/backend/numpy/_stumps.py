"""An exact search for the best stump that reads only a part of the rows of most features.

A round of AdaBoost multiplies each weight by one of two factors. Take the positive and the negative
weights separately: their next histograms are the last ones times the factor that most of them got,
plus a correction for the other rows, about a quarter of all. Weights are rounded, so this is only
an estimate. A bound on its error is kept, and the tiles that could hold the best stump within that
bound are searched in full. So the estimates decide the speed and never the result.
"""

from functools import partial

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.jit import jit
from gpufacade.backend.numpy._histograms import estimate_stumps, search_stumps, tiles_for_a_thread
from gpufacade.backend.tables import TILE, Codes

_FEWEST_TILES = 4  # with fewer, or with over 256 codes, estimates cost more than they save
_TOTAL_WEIGHT = 2.0**52
_NEGLIGIBLE = 2.0**32  # the most that one round's skipped corrections may sum to
_ROWS_POLLED = 1024


class StumpSearch:
    """The function that `splits.stump_search` gives. It keeps the estimates between rounds."""

    def __init__(self, codes: Codes, weights: Array) -> None:
        self.codes, self.weights, self.margin = codes, weights, 0.0
        n_tiles, n_rows, _ = codes.tiles.shape
        self.screens = n_tiles >= _FEWEST_TILES and codes.tiles.dtype == np.uint8
        if self.screens:
            self.estimates = np.zeros((n_tiles, 2, TILE * codes.bins))
            self.slack = 0.0  # a bound on the summed errors of any one feature's estimated bins
            self.before = np.zeros_like(weights)
            self.rows = np.empty((2, n_rows), np.uint32)
            self.changes = np.empty((2, n_rows), np.int64)

    def __call__(self, record: Array) -> None:
        codes, weights = self.codes, self.weights
        tiles = self._contenders() if self.screens else np.arange(len(codes.tiles))
        found = np.zeros((len(codes.cuts), 2))
        search = partial(search_stumps, codes.tiles, tiles, codes.cuts, codes.bins, weights, found)
        threads.split(search, len(tiles), tiles_for_a_thread(len(weights)))
        feature = np.abs(found[:, 0]).argmax()
        (margin, cut), constant = found[feature], -weights.sum()
        splits = abs(margin) >= abs(constant)
        record[:3] = (feature, cut, margin) if splits else (0, codes.cuts[0], constant)
        self.margin = float(abs(record[2]))

    def _contenders(self) -> Array:
        """Bring the estimates up to date, and name the tiles that may hold the best stump."""
        codes, weights, edge = self.codes, self.weights, self.margin / _TOTAL_WEIGHT
        # Factors of 0 discard the estimates, and every row is summed again. They are reused only
        # while their error is far below the margin, and the factors would not magnify it much.
        factors = np.zeros(2)
        if edge < 0.75 and 256 * self.slack < self.margin:
            factors = 1 / (1 + np.where(_most_grew(self.before, weights), -edge, edge))
        counts, missed = _list_changes(self.before, weights, factors, self.rows, self.changes)
        rounding = len(weights) + 4 * codes.bins + 64
        self.slack = self.slack * factors.max() + missed + rounding

        found = np.zeros((len(codes.cuts), 2))
        update = self.estimates, factors, self.rows, self.changes, counts
        work = partial(estimate_stumps, codes.tiles, codes.cuts, *update, found)
        threads.split(work, len(codes.tiles), tiles_for_a_thread(int(counts.sum())))
        # A margin is a total minus twice a part of it, so it is off by at most three slacks.
        # Two estimated margins can therefore be in the wrong order by six.
        best = np.abs(found[:, 0]).reshape(TILE, -1).max(axis=0)
        return np.flatnonzero(best >= best.max() - 6 * self.slack)


@jit
def _most_grew(before: Array, weights: Array) -> Array:
    """Whether most positive weights grew, and whether most negative ones did, from a sample."""
    balance = np.zeros(2, np.int64)
    for row in range(0, len(weights), len(weights) // _ROWS_POLLED | 1):
        balance[int(weights[row] < 0)] += 1 if abs(weights[row]) > abs(before[row]) else -1
    return balance > 0


@jit
def _list_changes(
    before: Array,  # IN/OUT: the last round's weights, then this round's
    weights: Array,  # IN
    factors: Array,  # IN: for the positive weights, and for the negative ones
    rows: Array,  # OUT: (2, n), for each sign the rows that need a correction
    changes: Array,  # OUT: (2, n), their corrections
) -> tuple[Array, int]:
    """List the rows whose weight is not their last one times their sign's factor.

    Gives the number listed for each sign, and the summed size of the changes too small to list.
    """
    negligible = int(_NEGLIGIBLE / len(weights))
    positives = negatives = missed = 0
    for row in range(len(weights)):
        weight = weights[row]
        negative = weight < 0
        change = weight - int(before[row] * factors[np.uint8(negative)])
        before[row] = weight
        listed = abs(change) > negligible
        at = np.uint32(positives + negative * (negatives - positives))
        rows[np.uint8(negative), at], changes[np.uint8(negative), at] = row, change
        negatives += listed & negative
        positives += listed & ~negative
        missed += abs(change) * ~listed
    return np.array([positives, negatives]), missed
