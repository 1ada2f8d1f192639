"""What `evaluate` returns."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpufacade.execution.runner import Failure
from gpufacade.learning import metrics

if TYPE_CHECKING:
    from gpufacade.datasets.dataset import Sample

_OBJECT_SCORES = ("precision", "recall", "f1", "annotated", "found")


@dataclass(frozen=True)
class ObjectCounts:
    """Whole objects: annotated, found, and paired at a box IoU of 0.5 or more."""

    annotated: int = 0
    found: int = 0
    matched: int = 0

    def __add__(self, other: "ObjectCounts") -> "ObjectCounts":
        return ObjectCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        return float(metrics.share(self.matched, self.found))

    @property
    def recall(self) -> float:
        return float(metrics.share(self.matched, self.annotated))

    @property
    def f1(self) -> float:
        return float(metrics.share(2 * self.matched, self.annotated + self.found))


@dataclass(frozen=True)
class PhotoScore:
    """One photo's scores. A window-to-wall ratio is NaN where there is no wall, or a warning."""

    sample: "Sample"
    pixels: int  # those that are not void
    pixel_accuracy: float
    windows: ObjectCounts
    true_ratio: float
    predicted_ratio: float
    seen_in_training: bool
    objects: Mapping[str, ObjectCounts] = field(default_factory=dict)  # if it was drawn as objects
    warnings: tuple[str, ...] = ()  # as in FacadeResult

    @property
    def name(self) -> str:
        return self.sample.name


@dataclass(frozen=True)
class Evaluation:
    """A model's scores, in 0..1, pooled over the pixels that are not void. Undefined is NaN."""

    class_names: tuple[str, ...]  # the model's, in its order, then those that only the data has
    colours: NDArray[np.uint8]  # (K, 3)
    confusion: metrics.Confusion  # (K, K) pixels: true class by predicted class
    from_data: NDArray[np.int16]  # `from_data[annotation.class_map]` indexes class_names; void: -1
    from_model: NDArray[np.uint8]  # `from_model[result.classes]` is how those were scored
    photos: tuple[PhotoScore, ...]
    failures: tuple[Failure, ...] = ()

    @property
    def pixel_accuracy(self) -> float:
        return metrics.pixel_accuracy(self.confusion)

    @property
    def class_accuracy(self) -> float:
        """The mean recall of the classes that occur in the truth."""
        return metrics.class_accuracy(self.confusion)

    @property
    def mean_iou(self) -> float:
        """The mean intersection over union of the classes that occur in the truth."""
        return metrics.mean_iou(self.confusion)

    @property
    def per_class(self) -> dict[str, dict[str, float]]:
        """For each class: recall, precision, iou, and its true and predicted pixels."""
        columns = {
            "recall": metrics.recalls(self.confusion),
            "precision": metrics.precisions(self.confusion),
            "iou": metrics.ious(self.confusion),
            "pixels": self.confusion.sum(axis=1),
            "predicted_pixels": self.confusion.sum(axis=0),
        }
        return {
            name: {key: column[index].item() for key, column in columns.items()}
            for index, name in enumerate(self.class_names)
        }

    @property
    def windows(self) -> ObjectCounts:
        return sum((photo.windows for photo in self.photos), ObjectCounts())

    @property
    def objects(self) -> dict[str, ObjectCounts]:
        """For each class that the data draws as objects, over the photos that are so drawn."""
        totals = {
            name: sum((it.objects.get(name, ObjectCounts()) for it in self.photos), ObjectCounts())
            for name in self.class_names
        }
        return {name: counts for name, counts in totals.items() if counts.annotated}

    @property
    def ratio_error(self) -> float:
        """The mean absolute error of the window-to-wall ratio, over the photos with a true wall.

        A blank, where the model gives no ratio, counts as these photos' median ratio.
        """
        true, predicted = self._ratios()
        return _mean(abs(predicted - true))

    @property
    def ratio_error_without_blanks(self) -> float:
        """The `ratio_error` over the photos for which the model gives a ratio."""
        errors = np.array([abs(it.predicted_ratio - it.true_ratio) for it in self.photos])
        return _mean(errors[~np.isnan(errors)])

    @property
    def blank_photos(self) -> tuple[PhotoScore, ...]:
        """Those with a warning. None of their windows counts as found."""
        return tuple(photo for photo in self.photos if photo.warnings)

    @property
    def ratio_bias(self) -> float:
        """The mean of the predicted less the true ratio: above 0, the model overestimates."""
        true, predicted = self._ratios()
        return _mean(predicted - true)

    @property
    def ratio_baseline_error(self) -> float:
        """The `ratio_error` of always guessing these photos' median ratio."""
        true, _ = self._ratios()
        return _mean(abs(true - np.median(true))) if len(true) else math.nan

    def _ratios(self) -> NDArray[np.float64]:
        """Two rows, true and predicted, over the photos with a true wall."""
        known = [photo for photo in self.photos if not math.isnan(photo.true_ratio)]
        true = np.array([photo.true_ratio for photo in known], np.float64)
        predicted = np.array([photo.predicted_ratio for photo in known], np.float64)
        return np.stack([true, np.nan_to_num(predicted, nan=np.median(true) if known else 0)])

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain values for JSON, with None for NaN."""
        windows = self.windows
        return _without_nan(
            {
                "pixel_accuracy": self.pixel_accuracy,
                "class_accuracy": self.class_accuracy,
                "mean_iou": self.mean_iou,
                "per_class": self.per_class,
                "window_precision": windows.precision,
                "window_recall": windows.recall,
                "window_f1": windows.f1,
                "windows_annotated": windows.annotated,
                "windows_found": windows.found,
                "window_to_wall_ratio_error": self.ratio_error,
                "window_to_wall_ratio_error_without_blanks": self.ratio_error_without_blanks,
                "window_to_wall_ratio_bias": self.ratio_bias,
                "window_to_wall_ratio_baseline_error": self.ratio_baseline_error,
                "objects": {
                    name: {key: getattr(counts, key) for key in _OBJECT_SCORES}
                    for name, counts in self.objects.items()
                },
                "photos": len(self.photos),
                "blank": [photo.name for photo in self.blank_photos],
                "seen_in_training": [p.name for p in self.photos if p.seen_in_training],
                "skipped": [failure.name for failure in self.failures],
            }
        )

    def __repr__(self) -> str:
        return (
            f"Evaluation({len(self.photos)} photos, pixel_accuracy={self.pixel_accuracy:.3f}, "
            f"class_accuracy={self.class_accuracy:.3f}, mean_iou={self.mean_iou:.3f})"
        )


def _mean(values: NDArray[np.float64]) -> float:
    return float(metrics.share(math.fsum(values), len(values)))


def _without_nan(values: dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return _without_nan(value)
        return None if isinstance(value, float) and math.isnan(value) else value

    return {key: plain(value) for key, value in values.items()}
