"""What `evaluate` returns."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpufacade.execution.runner import Failure
from gpufacade.learning import metrics

if TYPE_CHECKING:
    from gpufacade.datasets.dataset import Sample


@dataclass(frozen=True)
class WindowCounts:
    """Whole windows: annotated, found, and paired at a box IoU of 0.5 or more."""

    annotated: int
    found: int
    matched: int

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
    """One photo's scores. A window-to-wall ratio is NaN where there is no wall."""

    sample: "Sample"
    pixels: int  # those that are not void
    pixel_accuracy: float
    windows: WindowCounts
    true_ratio: float
    predicted_ratio: float
    seen_in_training: bool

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
    def windows(self) -> WindowCounts:
        return WindowCounts(
            sum(photo.windows.annotated for photo in self.photos),
            sum(photo.windows.found for photo in self.photos),
            sum(photo.windows.matched for photo in self.photos),
        )

    @property
    def ratio_error(self) -> float:
        """The mean absolute error of the window-to-wall ratio, over the photos with a true wall.

        Where the model finds no wall, its ratio counts as 0.
        """
        errors = [
            abs(np.nan_to_num(photo.predicted_ratio) - photo.true_ratio)
            for photo in self.photos
            if not math.isnan(photo.true_ratio)
        ]
        return float(metrics.share(math.fsum(errors), len(errors)))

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
                "photos": len(self.photos),
                "seen_in_training": [p.name for p in self.photos if p.seen_in_training],
                "skipped": [failure.name for failure in self.failures],
            }
        )

    def __repr__(self) -> str:
        return (
            f"Evaluation({len(self.photos)} photos, pixel_accuracy={self.pixel_accuracy:.3f}, "
            f"class_accuracy={self.class_accuracy:.3f}, mean_iou={self.mean_iou:.3f})"
        )


def _without_nan(values: dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return _without_nan(value)
        return None if isinstance(value, float) and math.isnan(value) else value

    return {key: plain(value) for key, value in values.items()}
