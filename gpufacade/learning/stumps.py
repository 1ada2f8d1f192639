"""Discrete AdaBoost on stumps, one class against the rest, in integers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Context
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.errors import InputError
from gpufacade.learning.coding import CodedTable, as_table
from gpufacade.learning.ensemble import (
    Ensemble,
    check_splits,
    checked_labels,
    checked_weights,
    require,
)

VOTE_UNIT = 1 << 24  # votes are fixed point: this stands for α = 1

_TOTAL_WEIGHT = 1 << 52
_MOST_REPEATS = 1 << 40  # whole weights count as repeated rows up to this sum
_ROUNDS_BETWEEN_WAITS = 256


@dataclass(frozen=True, eq=False)
class Stumps(Ensemble):
    """For each class and round: `vote` if the feature is above the threshold, else `-vote`.

    A vote is ±α in VOTE_UNITs, and is negative if low values speak for the class. It is 0 for the
    rounds after a class stopped. A constant stump has the largest float as its threshold, so it
    gives every row the same answer. Without it, features with few values could not express "always
    no".
    """

    n_features: int
    features: NDArray[np.int32]  # (classes, rounds)
    thresholds: NDArray[np.float32]  # (classes, rounds)
    votes: NDArray[np.int32]  # (classes, rounds)

    @property
    def n_classes(self) -> int:
        return len(self.votes)

    @property
    def splitting(self) -> NDArray[np.bool_]:
        """Which stumps test a feature: those that are neither constant nor past a stop."""
        return np.asarray((self.votes != 0) & (self.thresholds < np.finfo(np.float32).max))

    def summed_votes(self, counted: NDArray[np.bool_]) -> NDArray[np.int64]:
        """For each feature, the summed α of its stumps that are `counted`, in VOTE_UNITs."""
        sums = np.zeros(self.n_features, np.int64)
        np.add.at(sums, self.features[counted], np.abs(self.votes[counted]))
        return sums

    def check(self) -> None:
        check_splits(self.features, self.thresholds, self.n_features)
        require(self.votes.dtype == np.int32 and self.votes.shape == self.features.shape, "votes")
        require(self.n_classes > 0, "votes")

    def scores(self, table: Array) -> Array:
        """Σ αh in VOTE_UNITs, (n, classes) int64 on the back end, for a finite float32 table."""
        return self._sum(as_table(table, self.n_features), slice(None))

    def staged_scores(self, table: Array) -> Iterator[Array]:
        """`scores` after each round."""
        table, scores = as_table(table, self.n_features), 0
        for index in range(self.votes.shape[1]):
            scores = scores + self._sum(table, slice(index, index + 1))
            yield scores

    @cached_property
    def _by_round(self) -> tuple[NDArray[Any], ...]:
        return tuple(array.T.copy() for array in (self.features, self.thresholds, self.votes))

    def _sum(self, table: Array, rounds: slice) -> Array:
        arrays = (backend.device.resident(array)[rounds] for array in self._by_round)
        return backend.scoring.sum_votes(table, *arrays)


def starting_weights(weights: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Positive weights as integers that sum to about 2**52, and how many rows each row stands for.

    A whole-number weight w stands for w equal rows. Boosting rounds the weight of one of them and
    multiplies by w, which gives exactly the model of repeated rows. Other weights stand for one.
    """
    if weights.max() <= _MOST_REPEATS and (weights == np.rint(weights)).all():
        total = float(weights.sum())
        if total <= _MOST_REPEATS:
            return weights.astype(np.int64) * round(_TOTAL_WEIGHT / total), weights
    shares = weights / weights.max()
    scaled = np.rint(shares * (_TOTAL_WEIGHT / math.fsum(shares)))
    return np.maximum(scaled, 1).astype(np.int64), np.ones(len(weights))


def fit_stumps(
    coded: CodedTable,
    labels: NDArray[Any],
    n_classes: int,
    rounds: int = 30,
    weights: NDArray[Any] | None = None,
) -> Stumps:
    """Boost each of the classes 0 .. n_classes - 1 against all other rows.

    `labels` and `weights` are on the host. A row whose label is outside that range, such as -1, is
    a negative example for every class. Weights must be positive, so drop rows of weight 0 before
    coding.
    """
    if rounds < 1 or n_classes < 1:
        raise InputError(f"rounds and classes must be at least 1, not {rounds} and {n_classes}")
    labels, weights = checked_labels(labels, len(coded)), checked_weights(weights, len(coded))
    if not weights.all():
        raise InputError("rows of weight zero must be left out before coding")
    start, repeats = starting_weights(weights)
    boost = partial(_boost, coded, labels, start, backend.device.upload(repeats), rounds)
    found = backend.coding.side_by_side(boost, range(n_classes))

    features, cuts, votes = np.zeros((3, n_classes, max(map(len, found))), np.int32)
    for index, records in enumerate(found):
        used = np.s_[index, : len(records)]
        features[used], cuts[used] = records[:, 0], records[:, 1]
        votes[used] = [_vote(margin, total) for margin, total in records[:, 2:].tolist()]
    return Stumps(coded.n_features, features, coded.thresholds[features, cuts], votes)


def _boost(
    coded: CodedTable,
    labels: NDArray[np.int32],
    start: NDArray[np.int64],
    repeats: Array,
    rounds: int,
    positive: int,
) -> NDArray[np.int64]:
    """Boost the class `positive`. Gives a record for each round, until the class stops.

    A record is the stump's feature, cut and margin (see `backend.splits.stump_search`) and the
    total weight of the rows. Records stay on the back end for many rounds, to spare a GPU waits.
    """
    weights = backend.device.upload(np.where(labels == positive, start, -start))
    search = backend.splits.stump_search(coded.codes, weights)
    done, total = [], int(start.sum())
    for first in range(0, rounds, _ROUNDS_BETWEEN_WAITS):
        count = min(_ROUNDS_BETWEEN_WAITS, rounds - first)
        records = np.zeros((count + 1, 4), np.int64)
        records[0, 3] = total
        records = backend.device.upload(records)
        for index in range(count):
            search(records[index])
            backend.losses.reweight(coded.codes, weights, repeats, records[index : index + 2])
        (records,) = backend.device.download(records)
        # Drop a stump that is no better than chance (margin 0), and the rounds after a stop,
        # whose total `reweight` left at 0. A perfect stump stops the class too, but is kept.
        done.append(records[:-1][(records[:-1, 2] != 0) & (records[:-1, 3] != 0)])
        total = int(records[-1, 3])
        if not total:
            break
    return np.concatenate(done)


def _vote(margin: int, total: int) -> int:
    """±α = ±½ ln((1 − e) / e) in VOTE_UNITs, with the margin's sign, and never 0.

    A perfect stump is treated as if it got a weight of 1 wrong, which keeps α finite.
    """
    error = max((total - abs(margin)) // 2, 1)
    exact = Context(prec=24)
    alpha = exact.multiply(exact.ln(exact.divide(total - error, error)), VOTE_UNIT // 2)
    return max(round(alpha), 1) * (1 if margin > 0 else -1)
