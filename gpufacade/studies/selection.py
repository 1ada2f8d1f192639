"""The paper's question, asked of annotated photos: which features tell each class from the rest?"""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.stacks import Stack
from gpufacade.datasets.annotation import SMALLEST_OBJECT, regions_of
from gpufacade.datasets.dataset import Dataset
from gpufacade.datasets.sample import AnnotatedImage, Sample
from gpufacade.errors import DatasetError, InputError
from gpufacade.execution.runner import Failure, Job, Progress, as_computed, run
from gpufacade.features.extraction import extract_batch
from gpufacade.features.paper.names import FEATURE_NAMES
from gpufacade.features.paper.table import describe_pixels, measure
from gpufacade.learning.selection import Study, study_classes
from gpufacade.models.corpus import counter
from gpufacade.regions import sets
from gpufacade.regions.targets import target_classes
from gpufacade.studies.failures import without_folders

log = logging.getLogger(__name__)

STABLE_AT = (1, 2, 4, 8)
FEWEST_ROWS = 10  # of a class, and of the rest


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """What `select_features` found. Studies are keyed by set of regions and by class name.

    The sets are "annotated", or else "stable" and "stable at σ = 1" to "stable at σ = 8".
    """

    region_sets: tuple[str, ...]
    class_names: tuple[str, ...]
    studies: dict[tuple[str, str], Study]
    skipped: dict[tuple[str, str], str]  # why there is no study
    photos: int
    regions_found: int
    regions_used: int  # fewer if they were sampled
    failures: tuple[Failure, ...] = ()
    feature_names: tuple[str, ...] = FEATURE_NAMES

    def __repr__(self) -> str:
        return f"<Selection: {len(self.studies)} studies of {self.regions_used} regions>"

    def study(self, class_name: str, region_set: str | None = None) -> Study:
        """The study of a class, on all the regions unless a set is named."""
        key = (region_set or self.region_sets[0], class_name)
        if key in self.skipped:
            raise InputError(f"{class_name!r} was not studied: {self.skipped[key]}")
        if key not in self.studies:
            raise InputError(
                f"there is no study of {key}: the sets are {self.region_sets} and the classes "
                f"{self.class_names}"
            )
        return self.studies[key]

    def ranking(self, class_name: str, region_set: str | None = None) -> list[tuple[str, float]]:
        """The names of the features chosen for a class, with their summed α, the largest first."""
        study = self.study(class_name, region_set)
        return [(self.feature_names[index], float(study.alphas[index])) for index in study.ranking]


class _Measured(NamedTuple):
    """One photo's part of `_Rows`."""

    features: NDArray[np.float32]
    labels: NDArray[Any]
    member: NDArray[np.bool_]


class _Rows(NamedTuple):
    features: NDArray[np.float32]
    labels: NDArray[np.int32]  # -1 for a region that no annotation fits
    member: NDArray[np.bool_]  # (n, sets of regions)
    photo: NDArray[np.int32]
    lot: NDArray[np.uint64]  # a random number from the photo's name; the lowest are sampled


def select_features(
    data: Dataset,
    regions: Literal["stable", "annotated"] = "stable",
    *,
    folds: int | Literal["leave-one-out"] = 5,
    rounds: int = 30,
    max_rows: int = 200_000,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Selection:
    """Cross-validate AdaBoost for each class against the rest, and see which features it picks.

    Parameters
    ----------
    data : Dataset
        One with splits of its own is studied on its training split.
    regions : {"stable", "annotated"}
        Which regions are measured.
    folds : int or "leave-one-out"
        Folds keep a photo's regions together; with fewer photos than folds, each photo is one.
    rounds : int
        Of boosting, for each class.
    max_rows : int
        Past this many regions, an even sample of that many is used.
    scheduler, progress : optional
        As for `train`.

    Returns
    -------
    Selection

    Examples
    --------
    >>> import gpufacade as gf
    >>> from gpufacade.datasets.synthetic import write_dataset
    >>> write_dataset("drawn", 4, 0, shape=(192, 256))
    >>> data = gf.open_dataset("drawn")
    >>> selection = gf.select_features(data, "annotated", folds=2, rounds=5)
    >>> study = selection.study("window")
    >>> bool(study.error[-1] < study.baseline_error), len(study.c1)
    (True, 5)
    >>> selection.ranking("window")[0][0] in gf.FEATURE_NAMES
    True
    """
    if not isinstance(data, Dataset):
        raise InputError(f"data must come from open_dataset, not be a {type(data).__name__}")
    if regions not in ("stable", "annotated"):
        raise InputError(f"regions must be 'stable' or 'annotated', not {regions!r}")
    if folds != "leave-one-out" and not (isinstance(folds, Integral) and folds >= 2):
        raise InputError(f"folds must be a whole number from 2, or 'leave-one-out', not {folds!r}")
    for name, value in (("rounds", rounds), ("max_rows", max_rows)):
        if not isinstance(value, Integral) or value < 1:
            raise InputError(f"{name} must be a whole number from 1, not {value!r}")
    data = data.for_training()
    if len(data) < 2:
        raise DatasetError(f"cross-validation needs at least 2 annotated photos, not {len(data)}")

    stable = regions == "stable"
    names = (regions, *(f"stable at σ = {sigma}" for sigma in STABLE_AT if stable))
    job: Job[Sample, AnnotatedImage, _Measured, _Measured]
    job = Job("Measuring regions", Sample.read, _stable if stable else _annotated, as_computed)
    failures: list[Failure] = []
    measured = run(job, data.samples, scheduler=scheduler, progress=progress, failures=failures)
    rows, found = _sample(measured, max_rows)
    if found > len(rows.labels):
        log.info("using a sample of %s of the %s regions", f"{len(rows.labels):,}", f"{found:,}")
    photos, places = np.unique(rows.photo, return_inverse=True)
    fold_of = places if folds == "leave-one-out" else places % folds

    studies, skipped = _study_sets(rows, fold_of, names, data.class_names, rounds, progress)
    if not studies:
        raise DatasetError(
            f"no class can be studied: it takes {FEWEST_ROWS} {regions} regions of the class and "
            f"{FEWEST_ROWS} others, both in at least 2 folds"
        )
    counts = (len(photos), found, len(rows.labels))
    unread = without_folders(failures, data)
    return Selection(names, tuple(data.class_names), studies, skipped, *counts, unread)


def _stable(batch: list[AnnotatedImage]) -> list[_Measured]:
    results = []
    images, annotations = zip(*batch, strict=True)
    stable = extract_batch(images)
    targets = target_classes([found.regions for found in stable], regions_of(annotations))
    for found, classes in zip(stable, targets, strict=True):
        at = [(found.sigma_min <= sigma) & (sigma <= found.sigma_max) for sigma in STABLE_AT]
        member = np.column_stack([np.ones(len(found), bool), *at])
        results.append(_Measured(found.features, classes, member))
    return results


def _annotated(batch: list[AnnotatedImage]) -> list[_Measured]:
    images, annotations = zip(*batch, strict=True)
    regions, classes = [], []
    for annotated, own_classes in regions_of(annotations):
        large = sets.areas(annotated) >= SMALLEST_OBJECT
        regions.append(sets.take(annotated, large))
        classes.append(own_classes[large])
    measured = measure(describe_pixels(Stack.of(images)), sets.to_backend(sets.stacked(regions)))
    (features,) = backend.device.download(measured.features)
    tables = np.split(features, np.cumsum([len(own) for own in classes[:-1]], dtype=int))
    return [
        _Measured(table, own, np.ones((len(own), 1), bool))
        for table, own in zip(tables, classes, strict=True)
    ]


def _sample(measured: Iterable[tuple[Sample, _Measured]], max_rows: int) -> tuple[_Rows, int]:
    """A sample of `max_rows` regions, with at most twice that many held, and the count of all."""
    held: list[_Rows] = []
    found = waiting = 0
    for photo, (sample, (features, labels, member)) in enumerate(measured):
        seed = sample.name.encode(errors="backslashreplace")
        lot = np.frombuffer(hashlib.shake_128(seed).digest(8 * len(labels)), "<u8")
        held.append(_Rows(features, labels, member, np.full(len(labels), photo, np.int32), lot))
        found, waiting = found + len(labels), waiting + len(labels)
        if waiting > max_rows:
            held, waiting = [_lowest_lots(held, max_rows)], 0
    if not held:
        raise DatasetError("none of the photos could be read")
    return _lowest_lots(held, max_rows), found


def _lowest_lots(parts: list[_Rows], count: int) -> _Rows:
    rows = _Rows._make(map(np.concatenate, zip(*parts, strict=True)))
    parts.clear()
    kept = np.sort(np.argsort(rows.lot, kind="stable")[:count])
    return _Rows._make(column[kept] for column in rows)


def _study_sets(
    rows: _Rows,
    fold_of: NDArray[Any],
    names: Sequence[str],
    class_names: Sequence[str],
    rounds: int,
    progress: Progress | None,
) -> tuple[dict[tuple[str, str], Study], dict[tuple[str, str], str]]:
    skipped, plans = {}, []
    for name, member in zip(names, rows.member.T, strict=True):
        classes = []
        for index, class_name in enumerate(class_names):
            if reason := _obstacle(rows.labels[member] == index, fold_of[member]):
                skipped[name, class_name] = reason
            else:
                classes.append(index)
        if classes:
            plans.append((name, member, classes))

    total = sum(len(np.unique(fold_of[member])) for _, member, _ in plans)
    step = counter(progress, "Boosting folds", total)
    studies = {}
    for name, member, classes in plans:
        table, labels = rows.features[member], rows.labels[member]
        found = study_classes(table, labels, fold_of[member], classes, rounds, step)
        for index, study in zip(classes, found, strict=True):
            studies[name, class_names[index]] = study
    return studies, skipped


def _obstacle(positive: NDArray[np.bool_], fold_of: NDArray[Any]) -> str | None:
    """Why a class cannot be cross-validated, if it cannot."""
    for which, rows in (("of this class", positive), ("of other classes", ~positive)):
        if rows.sum() < FEWEST_ROWS:
            return f"regions {which}: {rows.sum()}, fewer than {FEWEST_ROWS}"
        if len(np.unique(fold_of[rows])) < 2:
            return f"all regions {which} are in one fold"
    return None
