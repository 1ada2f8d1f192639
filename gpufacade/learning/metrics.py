"""Scores of class maps and of detected boxes. An undefined score is NaN."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Confusion: TypeAlias = NDArray[np.int64]
"""(K, K) counts: a row for each true class, a column for each predicted one."""

_PIXELS_AT_ONCE = 1 << 22


def confusion_matrix(truth: NDArray[Any], predicted: NDArray[Any], n_classes: int) -> Confusion:
    """Count the pairs of classes, leaving out entries whose truth is -1 (void)."""
    truth, predicted = truth.ravel(), predicted.ravel()
    counts = np.zeros((n_classes + 1) * n_classes, np.int64)
    for start in range(0, len(truth), _PIXELS_AT_ONCE):
        part = slice(start, start + _PIXELS_AT_ONCE)
        pairs = (truth[part].astype(np.intp) + 1) * n_classes + predicted[part]
        counts += np.bincount(pairs, minlength=len(counts))
    return counts.reshape(-1, n_classes)[1:]


def share(part: ArrayLike, whole: ArrayLike) -> NDArray[np.float64]:
    """part / whole, and NaN where both are 0."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(part, whole, dtype=np.float64))


def recalls(confusion: Confusion) -> NDArray[np.float64]:
    return share(confusion.diagonal(), confusion.sum(axis=1))


def precisions(confusion: Confusion) -> NDArray[np.float64]:
    return share(confusion.diagonal(), confusion.sum(axis=0))


def ious(confusion: Confusion) -> NDArray[np.float64]:
    right = confusion.diagonal()
    return share(right, confusion.sum(axis=0) + confusion.sum(axis=1) - right)


def pixel_accuracy(confusion: Confusion) -> float:
    return float(share(confusion.trace(), confusion.sum()))


def class_accuracy(confusion: Confusion) -> float:
    """The mean recall of the classes that occur in the truth."""
    return _mean_over_true_classes(recalls(confusion), confusion)


def mean_iou(confusion: Confusion) -> float:
    """The mean intersection over union of the classes that occur in the truth."""
    return _mean_over_true_classes(ious(confusion), confusion)


def _mean_over_true_classes(scores: NDArray[np.float64], confusion: Confusion) -> float:
    present = confusion.any(axis=1)
    return float(share(scores[present].sum(), present.sum()))


def count_matches(found: NDArray[Any], truth: NDArray[Any]) -> int:
    """Pair boxes one to one at an intersection over union of 0.5 or more, as COCO does.

    Boxes are rows of top, left, bottom, right, the last two exclusive. Each found box, in the
    order given, takes the free true box that it fits best.
    """
    found, free = found.astype(np.int64), truth.astype(np.int64)
    for box in found:
        if not len(free):
            break
        sides = np.minimum(box[2:], free[:, 2:]) - np.maximum(box[:2], free[:, :2])
        both = sides.clip(0).prod(axis=1)
        either = (box[2:] - box[:2]).prod() + (free[:, 2:] - free[:, :2]).prod(axis=1) - both
        best = np.argmax(both / either)
        if 2 * both[best] >= either[best]:
            free = np.delete(free, best, axis=0)
    return len(truth) - len(free)
