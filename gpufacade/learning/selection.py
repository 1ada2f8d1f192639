"""Which features matter: boost on each fold of a cross-validation, and compare the choices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.errors import InputError
from gpufacade.learning.coding import CodedTable, code_table
from gpufacade.learning.metrics import share
from gpufacade.learning.stumps import VOTE_UNIT, Stumps, fit_stumps

KEPT = (1, 2, 3, 5, 8, 13, 21)
"""The numbers of best features with which boosting is tried again."""

_RARE = 50  # a stump is nearly constant if at most one row in this many gets the other answer


@dataclass(frozen=True, eq=False)
class Study:
    """One class against the rest. Errors, precision and recall pool the held-out rows of all folds.

    An undefined precision is NaN. A fold that has stopped, or that takes the constant stump,
    chooses no feature in that round. If no fold chooses one, c1 and c2 are 0.
    """

    rows: int
    positives: int
    chosen: NDArray[np.int32]  # (folds, rounds): each round's feature; -1 where it used none
    error: NDArray[np.float64]  # (rounds,)
    precision: NDArray[np.float64]  # (rounds,)
    recall: NDArray[np.float64]  # (rounds,)
    alphas: NDArray[np.float64]  # (features,): summed α, averaged over the folds
    used_in: NDArray[np.int64]  # (features,): the number of folds that gave it any α
    kept: tuple[int, ...]  # numbers of features, ascending; the last is all of them
    kept_error: NDArray[np.float64]  # for each of `kept`: the error on that many best features

    @property
    def folds(self) -> int:
        return len(self.chosen)

    @property
    def baseline_error(self) -> float:
        """The error of always answering "no"."""
        return self.positives / self.rows

    @property
    def ranking(self) -> NDArray[np.intp]:
        """The indices of the features with any α, the largest α first."""
        return _ranking(self.alphas)

    @property
    def c1(self) -> NDArray[np.intp]:
        """For each round, how many different features the folds chose."""
        return np.asarray(np.count_nonzero(self._tally(), axis=1))

    @property
    def c2(self) -> NDArray[np.intp]:
        """For each round, how many folds chose the commonest feature."""
        return np.asarray(self._tally().max(axis=1))

    @property
    def commonest(self) -> NDArray[np.intp]:
        """For each round, the feature that most folds chose: the lowest on a tie, -1 if none."""
        return np.where(self.c2 > 0, self._tally().argmax(axis=1), -1)

    def _tally(self) -> NDArray[np.intp]:
        size = len(self.alphas) + 1
        return np.stack([np.bincount(votes + 1, minlength=size)[1:] for votes in self.chosen.T])


class _Trial(NamedTuple):
    """One class on one fold."""

    chosen: NDArray[np.int32]
    votes: NDArray[np.int64]  # (features,): summed α, in VOTE_UNITs
    said_yes: NDArray[np.intp]  # (rounds,): how many held-out rows were given the class
    rightly: NDArray[np.intp]  # (rounds,): how many of those have it
    kept_wrong: list[int]  # for each number of kept features, the held-out rows that were wrong


def study_classes(
    table: NDArray[np.float32],
    labels: NDArray[Any],
    folds: NDArray[Any],
    classes: Sequence[int],
    rounds: int = 30,
    on_fold: Callable[[], object] | None = None,
) -> list[Study]:
    """Study each of `classes` on a host table whose rows have a label and a fold's number.

    Thresholds, stumps and the features to keep all come from a fold's training rows alone.

    >>> import numpy as np
    >>> table = np.random.default_rng(0).random((300, 8), np.float32)
    >>> (study,) = study_classes(table, table[:, 5] > 0.7, np.arange(300) % 3, [True])
    >>> int(study.ranking[0]), int(study.c2[0])
    (5, 3)
    """
    if labels.shape != (len(table),) or folds.shape != labels.shape:
        raise InputError(f"labels and folds must have one entry for each of the {len(table)} rows")
    numbers = np.unique(folds)
    if len(numbers) < 2:
        raise InputError("cross-validation needs rows in at least two folds")
    kept = (*(count for count in KEPT if count < table.shape[1]), table.shape[1])
    trials = []
    for number in numbers:
        held = folds == number
        training = table[~held]
        fold = (code_table(training), training, labels[~held], table[held], labels[held])
        trials.append(backend.coding.side_by_side(partial(_try, *fold, rounds, kept), classes))
        if on_fold is not None:
            on_fold()
    return [
        _pool(own, len(table), int(np.count_nonzero(labels == positive)), kept)
        for positive, own in zip(classes, zip(*trials, strict=True), strict=True)
    ]


def _try(
    coded: CodedTable,
    training: NDArray[np.float32],
    labels: NDArray[Any],
    held: NDArray[np.float32],
    held_labels: NDArray[Any],
    rounds: int,
    kept: tuple[int, ...],
    positive: int,
) -> _Trial:
    """Boost the class `positive` on one fold: on all features, then on the best few of them."""
    members, truth = labels == positive, held_labels == positive
    targets = np.where(members, 0, -1)
    stumps = fit_stumps(coded, targets, 1, rounds)
    answers = backend.device.download(*(scores[:, 0] > 0 for scores in stumps.staged_scores(held)))
    answers = answers or [np.zeros(len(held), bool)]
    said = np.stack(answers + answers[-1:] * (rounds - len(answers)))
    votes = _summed_votes(stumps, training, members)

    wrong = {}
    best = [tuple(np.sort(_ranking(votes)[:count])) for count in kept[:-1]]
    for columns in set(best) - {()}:
        fewer = fit_stumps(code_table(training[:, columns]), targets, 1, rounds)
        (scores,) = backend.device.download(fewer.scores(held[:, columns]))
        wrong[columns] = int(np.count_nonzero((scores[:, 0] > 0) != truth))
    last = int(np.count_nonzero(said[-1] != truth))
    chosen = np.full(rounds, -1, np.int32)
    chosen[: stumps.features.shape[1]] = np.where(stumps.splitting, stumps.features, -1)[0]
    kept_wrong = [*(wrong.get(columns, last) for columns in best), last]
    return _Trial(chosen, votes, said.sum(axis=1), (said & truth).sum(axis=1), kept_wrong)


def _summed_votes(
    stumps: Stumps, table: NDArray[np.float32], members: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Each feature's summed α, without the stumps that give nearly every row the same answer.

    For a rare class, the best first stump says "no" to all but a few rows at one end of some
    feature. It gets the largest α, yet says little about that feature.
    """
    above = table[:, stumps.features[0]] > stumps.thresholds[0]
    nearly_none = nearly_all = np.ones(above.shape[1], bool)
    for side in (above[members], above[~members]):
        count = side.sum(axis=0)
        nearly_none = nearly_none & (count * _RARE <= len(side))
        nearly_all = nearly_all & ((len(side) - count) * _RARE <= len(side))
    return stumps.summed_votes(~(nearly_none | nearly_all)[None])


def _ranking(weights: NDArray[Any]) -> NDArray[np.intp]:
    return np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]


def _pool(trials: Sequence[_Trial], rows: int, positives: int, kept: tuple[int, ...]) -> Study:
    chosen, votes, said_yes, rightly, kept_wrong = map(np.array, zip(*trials, strict=True))
    said_yes, rightly = said_yes.sum(axis=0), rightly.sum(axis=0)
    return Study(
        rows=rows,
        positives=positives,
        chosen=chosen,
        error=(said_yes + positives - 2 * rightly) / rows,
        precision=share(rightly, said_yes),
        recall=share(rightly, positives),
        alphas=votes.sum(axis=0) / (VOTE_UNIT * len(trials)),
        used_in=np.count_nonzero(votes, axis=0),
        kept=kept,
        kept_error=kept_wrong.sum(axis=0) / rows,
    )
