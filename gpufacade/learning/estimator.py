"""AdaBoost on stumps as a scikit-learn classifier. Only this module imports scikit-learn."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from gpufacade import backend
from gpufacade.backend import arrays
from gpufacade.backend.contract import Array
from gpufacade.errors import InputError
from gpufacade.learning.coding import MAX_CODES, as_table, code_table
from gpufacade.learning.ensemble import checked_weights
from gpufacade.learning.stumps import VOTE_UNIT, Stumps, fit_stumps, starting_weights


class AdaBoost(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Discrete AdaBoost on stumps, each class against the rest; two classes share one booster.

    A stump tests one feature against a threshold and answers h = ±1. Its vote has the weight α,
    and a class's score is the sum of its votes, Σ αh. Features are taken as float32. Results for a
    table on a GPU stay on that GPU, except for predicted classes that are not numbers.

    Parameters
    ----------
    n_estimators : int, default 50
        The number of rounds for each class. A class stops early after a perfect stump, or when
        no stump beats chance.
    max_codes : int from 2 to 256, or None, default 256
        A feature with more distinct values is divided at its quantiles into at most this many
        bins. None tries every value as a threshold, which is slower.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The classes that `fit` saw, sorted.
    feature_importances_ : ndarray of shape (features,)
        Each feature's share of the summed α, without the constant stumps. All are 0 if no stump
        tests a feature.
    stumps_ : Stumps
        The `features`, `thresholds` and `votes`, each of shape (boosters, rounds).

    Examples
    --------
    >>> import gpufacade as gf
    >>> X = [[5, 1], [3, 2], [4, 8], [6, 9]]
    >>> booster = gf.AdaBoost(n_estimators=30).fit(X, ["sill", "sill", "door", "door"])
    >>> booster.predict([[9, 0], [0, 7]]).tolist(), booster.feature_importances_.tolist()
    (['sill', 'door'], [0.0, 1.0])
    """

    classes_: NDArray[Any]
    feature_importances_: NDArray[np.float64]
    stumps_: Stumps

    def __init__(self, n_estimators: int = 50, *, max_codes: int | None = MAX_CODES) -> None:
        self.n_estimators = n_estimators
        self.max_codes = max_codes

    @arrays.on_callers_device
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Boost stumps on a table.

        Parameters
        ----------
        X : array-like of shape (n, features)
            Dense, finite numbers, on the host or a GPU.
        y : array-like of shape (n,)
            The class of each row.
        sample_weight : array-like of shape (n,), optional
            Finite, not negative and not all zero. Whole-number weights give exactly the model
            that repeating the rows would, and a row of weight 0 is left out.

        Returns
        -------
        self : AdaBoost
            This classifier, fitted.
        """
        if not isinstance(self.n_estimators, Integral) or self.n_estimators < 1:
            raise InputError(f"n_estimators must be a whole number from 1: {self.n_estimators!r}")
        table = self._table(X, reset=True)
        with _as_input_errors():
            y = column_or_1d(_on_host(y), warn=True)
            assert_all_finite(y, input_name="y")
            check_consistent_length(table, y)
            check_classification_targets(y)
        weights = counts = None
        if sample_weight is not None:
            with _as_input_errors():
                weights = check_array(
                    _on_host(sample_weight),
                    ensure_2d=False,
                    ensure_min_samples=0,
                    input_name="sample_weight",
                )
            weights = checked_weights(weights, len(y))
            if not weights.all():
                rows = np.flatnonzero(weights)
                table, y, weights = table[backend.device.upload(rows)], y[rows], weights[rows]
            counts, _ = starting_weights(weights)
        coded = code_table(table, self.max_codes, counts)

        classes, labels = np.unique(y, return_inverse=True)
        boosted = (labels - 1, 1) if len(classes) == 2 else (labels, len(classes))
        stumps = fit_stumps(coded, *boosted, int(self.n_estimators), weights)
        votes = stumps.summed_votes(stumps.splitting)
        self.classes_, self.stumps_ = classes, stumps
        self.feature_importances_ = votes / max(votes.sum(), 1)
        return self

    def decision_function(self, X: Any) -> Array:
        """Sum the stumps' votes for each class.

        Parameters
        ----------
        X : array-like of shape (n, features)
            Finite numbers, on the host or a GPU, with the columns that `fit` saw.

        Returns
        -------
        scores : float64 array of shape (n, classes), or (n,) with one or two classes
            Σ αh, in the order of `classes_`. With two classes, that of the second.
        """
        return next(self._answers(X, self._decisions))

    def predict(self, X: Any) -> Array:
        """Give each row the class with the highest Σ αh.

        Parameters
        ----------
        X : array-like of shape (n, features)
            Finite numbers, on the host or a GPU, with the columns that `fit` saw.

        Returns
        -------
        classes : array of shape (n,)
            Entries of `classes_`; the first of them on a tie.
        """
        return next(self._answers(X, self._classes))

    def predict_proba(self, X: Any) -> Array:
        """Turn the classes' scores into probabilities, which are not calibrated.

        Parameters
        ----------
        X : array-like of shape (n, features)
            Finite numbers, on the host or a GPU, with the columns that `fit` saw.

        Returns
        -------
        probabilities : float64 array of shape (n, classes)
            The softmax of Σ αh. With two classes, the second's is 1 / (1 + exp(-2 Σ αh)).
        """
        return next(self._answers(X, self._probabilities))

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """`decision_function` after each round, until every class has stopped.

        Parameters
        ----------
        X : array-like of shape (n, features)
            Finite numbers, on the host or a GPU, with the columns that `fit` saw.

        Yields
        ------
        scores : float64 array of shape (n, classes), or (n,) with one or two classes
            Σ αh over the rounds so far.
        """
        return self._answers(X, self._decisions, staged=True)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round.

        Parameters
        ----------
        X : array-like of shape (n, features)
            Finite numbers, on the host or a GPU, with the columns that `fit` saw.

        Yields
        ------
        classes : array of shape (n,)
            The classes that the rounds so far predict.
        """
        return self._answers(X, self._classes, staged=True)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round.

        Parameters
        ----------
        X : array-like of shape (n, features)
            Finite numbers, on the host or a GPU, with the columns that `fit` saw.

        Yields
        ------
        probabilities : float64 array of shape (n, classes)
            The softmax of Σ αh over the rounds so far.
        """
        return self._answers(X, self._probabilities, staged=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy of `predict`.

        Parameters
        ----------
        X : array-like of shape (n, features)
            Finite numbers, on the host or a GPU, with the columns that `fit` saw.
        y : array-like of shape (n,)
            The true class of each row.
        sample_weight : array-like of shape (n,), optional
            How much each row counts. By default all count the same.

        Returns
        -------
        accuracy : float
            The weighted share of the rows that get their true class.
        """
        return _accuracy(y, self.predict(X), sample_weight)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round.

        Parameters
        ----------
        X : array-like of shape (n, features)
            Finite numbers, on the host or a GPU, with the columns that `fit` saw.
        y : array-like of shape (n,)
            The true class of each row.
        sample_weight : array-like of shape (n,), optional
            How much each row counts. By default all count the same.

        Yields
        ------
        accuracy : float
            The accuracy of the rounds so far.
        """
        return (_accuracy(y, found, sample_weight) for found in self.staged_predict(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "stumps_")

    def _table(self, X: Any, reset: bool) -> Array:
        """X, checked, as float32 on the back end."""
        if issparse(X):
            raise InputError("X is sparse, and must be dense: pass X.toarray()")
        X = _adopted(X, "X")
        if not arrays.on_device(X):
            with _as_input_errors():
                return as_table(validate_data(self, X, reset=reset, dtype=np.float32, order="C"))
        if X.dtype == np.float64:
            X = backend.coding.narrowed(backend.device.upload(X))
        table = as_table(X.astype(np.float32, copy=False))
        if not backend.xp.isfinite(table).all():  # waits for the device
            raise InputError("X contains NaN, infinity or a value too large for float32")
        with _as_input_errors():
            return validate_data(self, table, reset=reset, skip_check_array=True)

    def _answers(self, X: Any, answer: Any, staged: bool = False) -> Iterator[Array]:
        check_is_fitted(self)
        homes = [X] if arrays.on_device(X) else []
        with backend.device.holding(*homes):
            table = self._table(X, reset=False)
        if staged and self.stumps_.votes.size:
            stages = self.stumps_.staged_scores(table)
        else:
            stages = map(self.stumps_.scores, [table])
        while True:
            with backend.device.holding(*homes):  # released while the caller's code runs
                if (scores := next(stages, None)) is None:
                    return
                result = answer(scores, X)
            yield result

    def _per_class(self, scores: Array) -> Array:
        two = len(self.classes_) == 2
        return backend.xp.concatenate([-scores, scores], axis=1) if two else scores

    def _decisions(self, scores: Array, X: Any) -> Array:
        return arrays.in_kind((scores[:, 0] if scores.shape[1] == 1 else scores) / VOTE_UNIT, X)

    def _classes(self, scores: Array, X: Any) -> Array:
        best = self._per_class(scores).argmax(axis=1)
        if arrays.on_device(X) and self.classes_.dtype.kind in "buif":
            return backend.device.upload(self.classes_)[best]
        return self.classes_[backend.device.download(best)[0]]

    def _probabilities(self, scores: Array, X: Any) -> Array:
        scores = self._per_class(scores)
        powers = _exp((scores - scores.max(axis=1)[:, None]) / VOTE_UNIT)
        total = sum(powers[:, index : index + 1] for index in range(powers.shape[1]))
        return arrays.in_kind(powers / total, X)


def _exp(x: Array) -> Array:
    """exp(x) for x <= 0, to 12 digits, with the same bits on every machine.

    Library versions differ, so this sums the Taylor series of x / 1024 and squares it ten times.
    """
    small = backend.xp.maximum(x, -700.0) / 1024
    power = 1.0
    for term in range(16, 0, -1):
        power = power * small / term + 1
    for _ in range(10):
        power = power * power
    return power


def _adopted(array: Any, name: str) -> Any:
    """View a DLPack tensor as a NumPy or CuPy array. Other input is left to scikit-learn."""
    foreign = hasattr(array, "__dlpack__") and not hasattr(array, "__arrow_c_array__")
    return arrays.view(array, name) if foreign and not isinstance(array, np.ndarray) else array


def _on_host(array: Any) -> Any:
    array = _adopted(array, "y or sample_weight")
    return arrays.to_numpy(array) if arrays.on_device(array) else array


def _accuracy(truth: Any, found: NDArray[Any], weights: Any) -> float:
    with _as_input_errors():
        pair = _on_host(truth), _on_host(found)
        return float(accuracy_score(*pair, sample_weight=_on_host(weights)))


@contextmanager
def _as_input_errors() -> Iterator[None]:
    """Bring scikit-learn's complaints about values into this library's family of errors."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error
